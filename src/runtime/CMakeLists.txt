anygpu_header_only(anygpu_json nlohmann/json.hpp)

anygpu_library(runtime anygpu_autodiff anygpu_backends anygpu_json anygpu_ops anygpu_tuner)
