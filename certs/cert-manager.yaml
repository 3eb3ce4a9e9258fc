# Rendered from manifests/chart by `make manifests`. Edit the chart, not this file.
---
# Source: podplacer/templates/cert-manager.yaml
# A CA of its own keeps caBundle the same when the serving certificate is renewed.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: podplacer-ca
  namespace: podplacer-system
  labels:
    app.kubernetes.io/name: podplacer
spec:
  isCA: true
  commonName: podplacer-ca
  secretName: podplacer-ca
  duration: 87600h
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Never}
  issuerRef: {kind: Issuer, name: podplacer-self-signed}
---
# Source: podplacer/templates/cert-manager.yaml
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: podplacer
  namespace: podplacer-system
  labels:
    app.kubernetes.io/name: podplacer
spec:
  secretName: "podplacer-tls"
  dnsNames: [podplacer.podplacer-system.svc]
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  issuerRef: {kind: Issuer, name: podplacer-ca}
---
# Source: podplacer/templates/cert-manager.yaml
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: podplacer-self-signed
  namespace: podplacer-system
  labels:
    app.kubernetes.io/name: podplacer
spec:
  selfSigned: {}
---
# Source: podplacer/templates/cert-manager.yaml
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: podplacer-ca
  namespace: podplacer-system
  labels:
    app.kubernetes.io/name: podplacer
spec:
  ca: {secretName: podplacer-ca}
