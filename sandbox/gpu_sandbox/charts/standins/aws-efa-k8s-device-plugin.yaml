image: {repository: 602401143452.dkr.ecr.us-west-2.amazonaws.com/eks/aws-efa-k8s-device-plugin, tag: v0.5.20}
supportedInstanceLabels:
  values: [p4d.24xlarge, p4de.24xlarge, p5.48xlarge, p5en.48xlarge]
---
{{- $types := dict "key" "node.kubernetes.io/instance-type" "operator" "In" "values" .Values.supportedInstanceLabels.values }}
{{- $required := dict "requiredDuringSchedulingIgnoredDuringExecution" (dict "nodeSelectorTerms" (list (dict "matchExpressions" (list $types)))) }}
{{- $pod := dict "hostNetwork" true "priorityClassName" "system-node-critical" "affinity" (dict "nodeAffinity" $required) }}
{{ include "workload" (dict "root" . "kind" "DaemonSet" "name" (include "fullname" .) "container" "aws-efa-k8s-device-plugin" "image" (include "image" (list .Values.image "")) "values" .Values "pod" $pod) }}
