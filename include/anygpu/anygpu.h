// Arrays on any device, with NumPy's semantics. docs/arrays.md is the manual.
#pragma once

#include "anygpu/array.h"
#include "anygpu/creation.h"
#include "anygpu/fourier.h"
#include "anygpu/kernels.h"
#include "anygpu/linalg.h"
#include "anygpu/math.h"
#include "anygpu/nn.h"
#include "anygpu/random.h"
#include "anygpu/reductions.h"
#include "anygpu/shapes.h"
#include "anygpu/sorting.h"
#include "anygpu/transforms.h"
