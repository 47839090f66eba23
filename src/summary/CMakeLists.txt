anygpu_schema(summary event.proto)
anygpu_library(summary anygpu_summary_schema anygpu_os)
