apiVersion: sexton.dev/v1alpha1
kind: SextonTest
templates:
  - &pod {apiVersion: v1, kind: Pod, spec: {nodeName: worker}}
  - &terminating {namespace: shop, deletionTimestamp: 2027-01-10T00:00:00Z, deletionGracePeriodSeconds: 30}
  - &node {apiVersion: v1, kind: Node, metadata: {name: worker}, status: {conditions: [{type: Ready, status: Unknown}]}}
  - &tainted {taints: [{key: node.kubernetes.io/out-of-service, effect: NoExecute}]}
given:
  at: 2027-01-10T01:00:00Z
  objects:
    - {<<: *pod, metadata: {<<: *terminating, name: web}}
    - {<<: *pod, metadata: {<<: *terminating, name: db-0, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db, uid: db}]}}
    - {<<: *pod, metadata: {<<: *terminating, name: writer}, spec: {nodeName: worker, volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}}
  related:
    - {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {examples.sexton.dev/stuck-pods: "true"}}}
    - *node
cases:
  - name: on a node that is only unreachable, pods with an identity or a claim stay
    expect: &held {web: act, db-0: hold stateful-set, writer: hold has-claims}
  - name: on a node that is out of service, all go
    related: [{<<: *node, spec: *tainted}]
    expect: {web: act, db-0: act, writer: act}
  - name: the taint does not count on a node that is Ready
    related: [{<<: *node, spec: *tainted, status: {conditions: [{type: Ready, status: "True"}]}}]
    expect: *held
  - name: the taint of another node does not count
    related: [{<<: *node, metadata: {name: other}, spec: *tainted}]
    expect: *held
  - name: they also stay while the nodes cannot be read
    unreadable: [outOfService]
    expect: {web: act, db-0: hold related-unknown, writer: hold related-unknown}
  - name: the kubelet gets a quarter of an hour after the grace period
    at: 2027-01-10T00:14:00Z
    expect: {web: {verdict: wait, due: 2027-01-10T00:15:00Z}}
  - name: a pod that nobody has deleted is left alone
    objects: [{<<: *pod, metadata: {name: web, namespace: shop}}]
    expect: {web: skip}
  - name: a pod that waits only for a finalizer is left alone
    objects: [{<<: *pod, metadata: {<<: *terminating, name: web, deletionGracePeriodSeconds: 0, finalizers: [example.com/drain]}}]
    expect: {web: skip terminating}
  - name: a Namespace must opt in
    related: [{apiVersion: v1, kind: Namespace, metadata: {name: shop}}]
    expect: {web: skip not-selected}
