#include "fxfit/report/verdict.h"
