anygpu_test(os anygpu_os)
