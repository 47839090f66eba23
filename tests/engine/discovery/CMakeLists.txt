# The program exports a few OpenCL functions of its own, which come before the loader's.
anygpu_test(discovery anygpu_opencl)
set_target_properties(discovery_tests PROPERTIES ENABLE_EXPORTS ON UNITY_BUILD OFF)
