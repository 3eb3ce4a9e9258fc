{{- if eq .Values.certificates.mode "cert-manager" }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "podplacer.metadata" "podplacer-self-signed" | nindent 2 }}
spec:
  selfSigned: {}
---
# A CA of its own keeps caBundle the same when the serving certificate is renewed.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "podplacer.metadata" "podplacer-ca" | nindent 2 }}
spec:
  isCA: true
  commonName: podplacer-ca
  secretName: podplacer-ca
  duration: 87600h
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Never}
  issuerRef: {kind: Issuer, name: podplacer-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "podplacer.metadata" "podplacer-ca" | nindent 2 }}
spec:
  ca: {secretName: podplacer-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "podplacer.metadata" "podplacer" | nindent 2 }}
spec:
  secretName: {{ quote .Values.certificates.secretName }}
  dnsNames: [podplacer.podplacer-system.svc]
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  issuerRef: {kind: Issuer, name: podplacer-ca}
{{- end }}
