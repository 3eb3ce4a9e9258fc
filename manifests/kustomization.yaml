# In an overlay, name your image: images: [{name: podplacer, newName: REGISTRY/podplacer}]
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - install.yaml
  - vendor-crds.yaml
