"""The GPU Operator and its operands, the DRA driver and Mokka."""
