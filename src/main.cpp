#include "fxfit/cli/run.h"

int main(int argc, char** argv) { return fxfit::run(argc, argv); }
