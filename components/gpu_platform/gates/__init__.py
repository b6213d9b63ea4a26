"""What `up` waits for and refuses, judged from the cluster. Nothing here imports Pulumi."""
