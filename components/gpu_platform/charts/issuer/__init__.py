"""The ClusterIssuer and its certificates. This part has no chart."""
