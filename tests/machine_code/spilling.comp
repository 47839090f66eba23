// Its array has a computed index, so it cannot stay in registers.
layout(buffer_reference) buffer Floats { float at[]; };
layout(push_constant) uniform Pushed { Floats data; };
layout(local_size_x = 256) in;
void main() {
  float values[1024];
  for (int i = 0; i < 1024; ++i) values[i] = data.at[i + gl_LocalInvocationID.x];
  data.at[gl_LocalInvocationID.x] = values[int(data.at[gl_LocalInvocationID.x])];
}
