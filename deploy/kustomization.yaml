# Apply crd.yaml first: the manifests hold a SextonJob.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - manifests/namespace.yaml
  - manifests/sexton.yaml
