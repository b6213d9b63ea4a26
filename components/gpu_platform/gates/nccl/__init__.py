"""`verify --nccl`: an all-reduce within nodes and across pairs of them."""
