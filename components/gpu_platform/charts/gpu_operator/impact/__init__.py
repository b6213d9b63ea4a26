"""What a change of the operator's values, or of a node's labels, disturbs."""
