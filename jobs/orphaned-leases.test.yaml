apiVersion: sexton.dev/v1alpha1
kind: SextonTest
given:
  at: 2027-01-10T00:00:00Z
templates:
  - &old 2026-12-01T00:00:00.000000Z
  - &lately 2027-01-09T23:59:50.000000Z
  - &lease {apiVersion: coordination.k8s.io/v1, kind: Lease}
cases:
  - name: a Lease goes only when its Node is gone
    objects:
      - {<<: *lease, metadata: {name: gone, namespace: kube-node-lease}, spec: {holderIdentity: gone, renewTime: *old}}
      - {<<: *lease, metadata: {name: silent, namespace: kube-node-lease}, spec: {holderIdentity: silent, renewTime: *old}}
      - {apiVersion: v1, kind: Node, metadata: {name: silent}}
    expect:
      gone: act
      Lease/silent: skip

  - name: a Lease that is still renewed, or is new, waits
    objects:
      - {<<: *lease, metadata: {name: alive, namespace: kube-node-lease}, spec: {holderIdentity: alive, renewTime: *lately}}
      - {<<: *lease, metadata: {name: new, namespace: kube-node-lease}, spec: {holderIdentity: new}}
    expect:
      alive: {verdict: wait, due: 2027-01-10T00:59:50Z}
      new: {verdict: wait, due: 2027-01-10T01:00:00Z}

  - name: other programs' Leases stay
    objects:
      - {<<: *lease, metadata: {name: lock, namespace: kube-node-lease}, spec: {holderIdentity: operator, renewTime: *old}}
      - {<<: *lease, metadata: {name: app, namespace: shop}, spec: {holderIdentity: app, renewTime: *old}}
    expect:
      lock: hold not-a-node-lease
      app: skip not-selected

  - name: Nodes that cannot be read are not gone
    unreadable: [nodes]
    objects:
      - {<<: *lease, metadata: {name: gone, namespace: kube-node-lease}, spec: {holderIdentity: gone, renewTime: *old}}
    expect:
      gone: hold related-unknown

  - name: a deploy tool's mark against deletion holds
    objects:
      - <<: *lease
        metadata: {name: gone, namespace: kube-node-lease, annotations: {helm.sh/resource-policy: keep}}
        spec: {holderIdentity: gone, renewTime: *old}
    expect:
      gone: hold never-delete
