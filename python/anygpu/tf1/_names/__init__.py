"""The table of TensorFlow's modules and the names in each."""

from anygpu.tf1._names import contrib, internal, public

TABLE = public.TABLE | contrib.TABLE | internal.TABLE
