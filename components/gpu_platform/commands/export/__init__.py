"""`export`: a plan as files for Argo CD or Flux."""
