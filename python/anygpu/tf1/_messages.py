"""The classes of messages.proto."""

from anygpu._messages import __getattr__ as __getattr__
