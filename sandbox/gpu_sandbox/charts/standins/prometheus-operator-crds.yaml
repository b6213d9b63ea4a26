crds:
  annotations: {}
---
{{ include "definitions" (dict "root" . "annotations" .Values.crds.annotations) }}
