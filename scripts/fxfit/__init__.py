"""Helpers that turn PyTorch models and compilations into fxfit's inputs: export_hf, write_fx and capture_kernels."""
