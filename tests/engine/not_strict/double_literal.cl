// Proves that strict_opencl.sh can fail: this literal is a double, which many devices lack.
kernel void halve(global float* x) { x[0] *= 0.5; }
