#include "fxfit/cli/run.h"
