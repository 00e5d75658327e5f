apiVersion: sexton.dev/v1alpha1
kind: SextonTest
templates:
  - &deployment {apiVersion: apps/v1, kind: Deployment}
  - &web {name: web, namespace: shop, labels: {examples.sexton.dev/night-scaling: "true"}}
given:
  at: 2027-01-10T00:00:00Z
cases:
  - name: a running Deployment is scaled down
    objects: [{<<: *deployment, metadata: *web, spec: {replicas: 3}}]
    expect: {"scale-down: web": act, "scale-up: web": skip}
  - name: one that was scaled down is scaled up, and a second evening does not record a size of zero
    objects: [{<<: *deployment, metadata: {<<: *web, annotations: {examples.sexton.dev/day-replicas: "3"}}, spec: {replicas: 0}}]
    expect: {"scale-down: web": skip, "scale-up: web": act}
  - name: one that its owner has stopped stays stopped
    objects: [{<<: *deployment, metadata: *web, spec: {replicas: 0}}]
    expect: {"scale-down: web": skip, "scale-up: web": skip}
  - name: a size that cannot be read is an error
    objects: [{<<: *deployment, metadata: {<<: *web, annotations: {examples.sexton.dev/day-replicas: three}}, spec: {replicas: 0}}]
    expect: {"scale-up: web": error}
  - name: one that has not opted in is left alone
    objects: [{<<: *deployment, metadata: {<<: *web, labels: {}, annotations: {examples.sexton.dev/day-replicas: "3"}}, spec: {replicas: 1}}]
    expect: {"scale-down: web": skip not-selected, "scale-up: web": skip not-selected}
