apiVersion: sexton.dev/v1alpha1
kind: SextonTest
templates:
  - &spec {attacher: csi.vsphere.vmware.com, nodeName: worker, source: {persistentVolumeName: disk}}
  - &attachment {apiVersion: storage.k8s.io/v1, kind: VolumeAttachment, metadata: {name: ours}, spec: *spec}
  - &down
    apiVersion: v1
    kind: Node
    metadata: {name: worker}
    status: {conditions: [{type: Ready, status: Unknown, lastTransitionTime: 2027-01-10T11:00:00Z}]}
  - &ready {<<: *down, status: {conditions: [{type: Ready, status: "True", lastTransitionTime: 2027-01-10T11:00:00Z}]}}
  - &tainted {<<: *down, spec: {taints: [{key: node.kubernetes.io/out-of-service, effect: NoExecute}]}}
  - &lease
    apiVersion: coordination.k8s.io/v1
    kind: Lease
    metadata: {name: worker, namespace: kube-node-lease}
    spec: {renewTime: 2027-01-10T11:58:01Z}
  - &user
    apiVersion: v1
    kind: Pod
    metadata: {name: user, namespace: shop}
    spec: {nodeName: worker, volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}
  - &leaving {<<: *user, metadata: {name: user, namespace: shop, deletionTimestamp: 2027-01-10T11:05:00Z}}
  - &stranger {<<: *user, metadata: {name: stranger, namespace: lab}}
  - &claim
    apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: data, namespace: shop}
    spec: {volumeName: disk}
  - &volume
    apiVersion: v1
    kind: PersistentVolume
    metadata: {name: disk}
    spec: {csi: {volumeHandle: disk-1}, claimRef: {namespace: shop, name: data}}
  - &cluster {apiVersion: config.openshift.io/v1, kind: ControllerManager, metadata: {name: cluster}}
  - &detaching {<<: *attachment, metadata: {name: ours, deletionTimestamp: 2027-01-10T11:55:00Z}}
  - &disabled {forceDetachOnTimeout: Disabled}
given:
  at: 2027-01-10T12:00:00Z
  params: {forceDetachOnTimeout: Enabled}
  watchedFor: 6m
  objects:
    - *attachment
    - {<<: *attachment, metadata: {name: foreign}, spec: {<<: *spec, attacher: other.example.test}}
  related: [*down, *claim, *volume]
cases:
  - name: an unwanted volume is detached from a dead node after the time-out
    expect: {ours: {verdict: act, rule: unmount-timeout}, foreign: skip}
  - name: the time counts from when the last pod let go
    watchedFor: 5m
    expect: {ours: {verdict: wait, rule: unmount-timeout, due: 2027-01-10T12:01:00Z}}
  - {name: a Ready node keeps its volumes, related: [*ready], expect: {ours: skip}}
  - {name: a pod keeps its volume, related: [*user], expect: {ours: skip}}
  - {name: a finished pod does not, related: [{<<: *user, status: {phase: Failed}}], expect: {ours: act}}
  - name: a pod keeps its disk under another volume's name
    related:
      - *stranger
      - {<<: *claim, metadata: {name: data, namespace: lab}, spec: {volumeName: twin}}
      - {<<: *volume, metadata: {name: twin}, spec: {csi: {volumeHandle: disk-1}}}
    expect: {ours: skip}
  - {name: unreadable pods hold, unreadable: [pods], expect: {ours: hold related-unknown}}

  # The taint, and the Lease that overrules it.
  - name: the taint detaches at once, under any policy
    params: *disabled
    watchedFor: 1s
    related: [*tainted]
    expect: {ours: {verdict: act, rule: out-of-service}, foreign: skip}
  - {name: the taint spares a wanted volume, related: [*tainted, *user], expect: {ours: skip}}
  - {name: a fresh Lease overrules the taint, related: [*tainted, *lease], expect: {ours: hold node-alive}}
  - {name: a fresh Lease overrules the time-out, related: [*lease], expect: {ours: hold node-alive}}
  - {name: an old Lease yields to the taint, at: 2027-01-10T12:00:01Z, related: [*tainted, *lease], expect: {ours: act}}
  - {name: an old Lease yields to the time-out, at: 2027-01-10T12:00:01Z, related: [*lease], expect: {ours: act}}

  # The policy.
  - {name: disabled only reports, params: *disabled, expect: {ours: report policy-disabled, foreign: skip}}
  - {name: disabled lets a node unmount first, params: *disabled, at: 2027-01-10T11:05:00Z, expect: {ours: wait}}
  - {name: disabled ignores a Ready node, params: *disabled, related: [*ready], expect: {ours: skip}}
  - {name: disabled ignores a wanted volume, params: *disabled, related: [*user], expect: {ours: skip}}
  - name: a cluster that says no wins
    related: [{<<: *cluster, spec: *disabled}]
    expect: {ours: report policy-disabled}
  - name: a cluster that says yes is followed on request
    params: {forceDetachOnTimeout: FollowCluster}
    related: [{<<: *cluster, spec: {forceDetachOnTimeout: Enabled}}]
    expect: {ours: act}

  # What cannot be traced.
  - name: a missing node is reported
    objects: [{<<: *attachment, spec: {<<: *spec, nodeName: vanished}}]
    expect: {ours: report node-missing}
  - name: a missing node is ignored for another driver
    params: {drivers: [third.example.test]}
    objects: [{<<: *attachment, spec: {<<: *spec, nodeName: vanished}}]
    expect: {ours: skip}
  - name: a volume with no claim is reported
    related: [&unclaimed {<<: *volume, spec: {}}]
    expect: {ours: report volume-unresolved, foreign: skip}
  - {name: a volume with no claim is fine on a Ready node, related: [*unclaimed, *ready], expect: {ours: skip}}
  - {name: a lost claim is reported, related: [*stranger], expect: {ours: report claim-unresolved, foreign: skip}}
  - {name: a lost claim is fine on a Ready node, related: [*stranger, *ready], expect: {ours: skip}}
  - {name: a lost claim is fine beside a wanted volume, related: [*stranger, *user], expect: {ours: skip}}

  # What is stuck.
  - name: a detach gets its time, whatever the policy
    params: *disabled
    objects: [*detaching]
    expect: {ours: {verdict: wait, rule: detach-unfinished, due: 2027-01-10T12:01:00Z}}
  - name: a detach that takes longer is reported
    at: 2027-01-10T12:01:00Z
    objects: [*detaching]
    expect: {ours: report detach-unfinished}
  - name: another driver's detach is not
    params: {drivers: [third.example.test]}
    objects: [*detaching]
    expect: {ours: skip}
  - {name: a stuck pod is reported, related: [*leaving], expect: {ours: report pod-terminating, foreign: skip}}
  - {name: a pod gets time to end, at: 2027-01-10T11:05:30Z, related: [*leaving], expect: {ours: wait}}
  - {name: a Ready node ends its own pods, related: [*leaving, *ready], expect: {ours: skip}}
  - name: a terminating pod lets go once its containers have ended
    related: [{<<: *leaving, status: {containerStatuses: [{state: {terminated: {exitCode: 0}}}]}}]
    expect: {ours: act}
