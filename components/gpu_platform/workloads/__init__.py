"""What runs on the GPUs: GreenThread and Lilac."""
