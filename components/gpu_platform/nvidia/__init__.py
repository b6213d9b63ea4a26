"""The NVIDIA stack: GPU Operator, DRA driver and Mokka."""
