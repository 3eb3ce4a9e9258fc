# The plain install, with cert-manager in charge of the certificates.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../manifests
  - cert-manager.yaml
patches:
  - target: {kind: Deployment, name: podplacer-server}
    patch: |
      - {op: test, path: /spec/template/spec/containers/0/args/1, value: --cert-secret=podplacer-tls}
      - {op: remove, path: /spec/template/spec/containers/0/args/1}
      - {op: replace, path: /spec/template/spec/volumes/0, value: {name: certs, secret: {secretName: podplacer-tls}}}
  - target: {kind: .*WebhookConfiguration}
    patch: |
      - {op: add, path: /metadata/annotations/cert-manager.io~1inject-ca-from, value: podplacer-system/podplacer}
  # The server no longer writes its Secret or caBundle.
  - target: {name: podplacer-certificates|podplacer-tls}
    patch: |
      $patch: delete
      kind: any
      metadata: {name: any}
