if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux OR CMAKE_CROSSCOMPILING OR NOT TARGET anygpu)
  return()
endif()

find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

# doctor_test(NAME MODULE [UNITTEST_FLAG...])
function(doctor_test name module)
  anygpu_add_test(${name} ${CMAKE_COMMAND} -E env ANYGPU_PROGRAM=$<TARGET_FILE:anygpu>
                  ANYGPU_FAKE_DRIVER=$<TARGET_FILE:fake_opencl> PYTHONPATH=tests/cli
                  ${Python3_EXECUTABLE} -B -m unittest discover -v -s tests/doctor -p ${module} ${ARGN})
endfunction()

doctor_test(bad_drivers test_bad_drivers.py)
doctor_test(doctor test_doctor.py)
doctor_test(full_doctor test_full_doctor.py -k OnCpu)
doctor_test(full_doctor_on_opencl test_full_doctor.py -k OnFakeDriver)
set_tests_properties(full_doctor_on_opencl PROPERTIES LABELS full)
