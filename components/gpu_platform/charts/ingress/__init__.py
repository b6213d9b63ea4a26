"""The ingress controller: Traefik or ingress-nginx."""
