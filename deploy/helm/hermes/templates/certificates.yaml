{{- if and .Values.tls.enabled .Values.tls.generate }}
{{- $caName := include "hermes.name" (list . "ca") }}
{{- $ca := dict }}
{{- with (lookup "v1" "Secret" .Release.Namespace $caName).data }}
{{- $ca = buildCustomCert (get . "tls.crt") (get . "tls.key") }}
{{- else }}
{{- $ca = genCA $caName 3650 }}
{{- end }}
# No pod mounts this.
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata:
  {{- include "hermes.metadata" (list . "ca") | nindent 2 }}
  annotations: {helm.sh/resource-policy: keep}
data:
  tls.crt: {{ b64enc $ca.Cert }}
  tls.key: {{ b64enc $ca.Key }}

{{- $holders := dict "client" list }}
{{- range $role, $_ := include "hermes.ports" . | fromYaml }}
{{- $service := printf "%s.%s" (include "hermes.name" (list $ $role)) $.Release.Namespace }}
{{- $names := list (include "hermes.host" (list $ $role)) $service (print $service ".svc") }}
{{- $_ := set $holders $role (concat $names $.Values.tls.extraNames) }}
{{- end }}
{{- range $name, $_ := include "hermes.toolServers" . | fromYaml }}
{{- $_ := set $holders (print "tool-" $name) (list $name) }}
{{- end }}

{{- range $part, $names := $holders }}
{{- $name := include "hermes.name" (list $ (print $part "-tls")) }}
{{- $stored := lookup "v1" "Secret" $.Release.Namespace $name }}
{{- $issuedFor := toJson (list $names $ca.Cert $.Values.tls.days) | sha256sum }}
{{- $data := $stored.data }}
{{- if ne $issuedFor (dig "metadata" "annotations" "checksum/issued-for" "" $stored) }}
{{- $issued := genSignedCert (printf "hermes %s" $part | trunc 64) nil $names (int $.Values.tls.days) $ca }}
{{- $data = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $issued.Cert) "tls.key" (b64enc $issued.Key) }}
{{- end }}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata:
  {{- include "hermes.metadata" (list $ (print $part "-tls")) | nindent 2 }}
  annotations: {checksum/issued-for: {{ quote $issuedFor }}}
data:
  {{- toYaml $data | nindent 2 }}
{{- end }}
{{- end }}
