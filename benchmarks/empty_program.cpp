// Linked with fxfit's libraries, this costs what any program pays for loading them.
int main() { return 0; }
