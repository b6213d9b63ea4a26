"""The charts and images to copy for an air gap."""
