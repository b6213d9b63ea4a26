"""Prometheus, Grafana, and the GPU dashboard and alerts."""
