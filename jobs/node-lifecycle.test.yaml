apiVersion: sexton.dev/v1alpha1
kind: SextonTest
templates:
  - &node
    apiVersion: v1
    kind: Node
    metadata: {name: worker, annotations: {machine.openshift.io/machine: machines/vm}}
    status: {conditions: [{type: Ready, status: Unknown, lastHeartbeatTime: 2027-01-10T10:00:00Z}]}
  - &machine {apiVersion: machine.openshift.io/v1beta1, kind: Machine, metadata: {name: vm, namespace: machines}}
  - &poweredOff
    <<: *machine
    metadata: {name: vm, namespace: machines, annotations: {machine.openshift.io/instance-state: poweredOff}}
  - &absent {type: InstanceExists, status: "False", reason: InstanceMissing, lastTransitionTime: 2027-01-10T11:00:00Z}
  - &missing {<<: *machine, status: {conditions: [*absent]}}
  - &lease
    apiVersion: coordination.k8s.io/v1
    kind: Lease
    metadata: {name: worker, namespace: kube-node-lease}
    spec: {renewTime: 2027-01-10T11:30:00Z}
  - &attachment {apiVersion: storage.k8s.io/v1, kind: VolumeAttachment, metadata: {name: disk}, spec: {nodeName: worker}}
  - &outOfService {key: node.kubernetes.io/out-of-service, value: machine-gone, effect: NoExecute}
  - &tainted {<<: *node, spec: {taints: [*outOfService]}}
  - &ready {conditions: [{type: Ready, status: "True"}]}
  - &probe {probeUrl: "http://probe.example.test/"}
given:
  at: 2027-01-10T12:00:00Z
  watchedFor: 1m
  objects: [*node]
cases:
  - name: a Ready node loses the taint, whatever its Machine says
    objects:
      - <<: *node
        spec: {taints: [{key: node.cloudprovider.kubernetes.io/shutdown, effect: NoSchedule}]}
        status: {conditions: [{type: Ready, status: "True"}]}
    related: [*missing]
    expect: {worker: {verdict: act, rule: ready}}
  - {name: with nobody to ask it reports, expect: {worker: report no-source}}

  # Machines.
  - {name: a running machine is left alone, related: [*machine], expect: {worker: skip}}
  - {name: a machine that is off is tainted, related: [*poweredOff], expect: {worker: {verdict: act, rule: shutdown}}}
  - name: AWS calls that stopped
    related: [{<<: *machine, metadata: {name: vm, namespace: machines, annotations: {machine.openshift.io/instance-state: stopped}}}]
    expect: {worker: {verdict: act, rule: shutdown}}
  - name: Azure calls it Stopped
    related: [{<<: *machine, metadata: {name: vm, namespace: machines, annotations: {machine.openshift.io/instance-state: Stopped}}}]
    expect: {worker: {verdict: act, rule: shutdown}}
  - name: or Deallocated
    related: [{<<: *machine, metadata: {name: vm, namespace: machines, annotations: {machine.openshift.io/instance-state: Deallocated}}}]
    expect: {worker: {verdict: act, rule: shutdown}}
  - name: Google Cloud calls it TERMINATED
    related: [{<<: *machine, metadata: {name: vm, namespace: machines, annotations: {machine.openshift.io/instance-state: TERMINATED}}}]
    expect: {worker: {verdict: act, rule: shutdown}}
  - name: OpenStack calls it SHUTOFF
    related: [{<<: *machine, metadata: {name: vm, namespace: machines, annotations: {machine.openshift.io/instance-state: SHUTOFF}}}]
    expect: {worker: {verdict: act, rule: shutdown}}
  - name: a machine that is still stopping is not off
    related: [{<<: *machine, metadata: {name: vm, namespace: machines, annotations: {machine.openshift.io/instance-state: stopping}}}]
    expect: {worker: skip}
  - name: nor is a suspended one
    related: [{<<: *machine, metadata: {name: vm, namespace: machines, annotations: {machine.openshift.io/instance-state: SUSPENDED}}}]
    expect: {worker: skip}
  - name: a Failed Machine is not believed over a later heartbeat
    related: [{<<: *poweredOff, status: {phase: Failed, lastUpdated: 2027-01-10T11:00:00Z}}, *lease]
    expect: {worker: hold stale-machine}
  - {name: a missing machine's Node goes, related: [*missing], expect: {worker: {verdict: act, action: delete}}}
  - name: it must stay missing for goneFor
    watchedFor: 59s
    related: [*missing]
    expect: {worker: {verdict: wait, due: 2027-01-10T12:00:01Z}}
  - {name: a node that was alive since stays, related: [*missing, *lease], expect: {worker: hold stale-machine}}
  - name: a machine that is still to come is not gone
    related: [{<<: *machine, status: {conditions: [{<<: *absent, reason: InstanceNotCreated}]}}]
    expect: {worker: skip}

  # The probe.
  - {name: a silent probe holds, params: *probe, expect: {worker: hold lookup-unknown}}
  - name: the probe wins over the Machine
    params: *probe
    lookups: {probe: {state: running}}
    related: [*missing]
    expect: {worker: skip}
  - name: the probe's shutdown taints
    params: *probe
    lookups: {probe: {state: shutdown}}
    expect: {worker: {verdict: act, rule: shutdown}}
  - name: any other answer is reported
    params: *probe
    lookups: {probe: {state: migrating}}
    expect: {worker: report unknown-state}
  - name: so is one that is not text
    params: *probe
    lookups: {probe: {state: 0}}
    expect: {worker: report unknown-state}
  - name: a probe that calls every machine gone deletes at most maxDeletes
    params: {<<: *probe, maxDeletes: 1}
    lookups: {probe: {state: gone}}
    objects: [{<<: *node, metadata: {name: worker-2}}]
    expect: {worker: {verdict: act, action: delete}, worker-2: hold max-actions}

  # A gone machine's volumes.
  - name: a gone node that still has a volume is taken out of service, and not deleted
    related: [*missing, *attachment]
    expect: {worker: {verdict: act, rule: free-volumes, action: taint}}
  - {name: not before goneFor, watchedFor: 59s, related: [*missing, *attachment], expect: {worker: hold volumes-attached}}
  - {name: not if it was alive since, related: [*missing, *attachment, *lease], expect: {worker: hold stale-machine}}
  - {name: not if its machine runs, watchedFor: 1h, related: [*machine, *attachment], expect: {worker: skip}}
  - name: not while its kubelet renews its Lease, whatever the probe says
    at: 2027-01-10T11:31:59Z
    params: *probe
    lookups: {probe: {state: gone}}
    related: [*attachment, *lease]
    expect: {worker: hold node-alive}
  - name: an old Lease does not stop it
    at: 2027-01-10T11:32:00Z
    params: *probe
    lookups: {probe: {state: gone}}
    related: [*attachment, *lease]
    expect: {worker: {verdict: act, rule: free-volumes}}
  - name: a probe that calls every machine gone takes at most maxDeletes out of service
    params: {<<: *probe, maxDeletes: 1}
    lookups: {probe: {state: gone}}
    objects: [{<<: *node, metadata: {name: worker-2}}]
    related: [*attachment, {<<: *attachment, metadata: {name: disk-2}, spec: {nodeName: worker-2}}]
    expect: {worker: {verdict: act, action: taint}, worker-2: hold max-actions}
  - name: the Node stays while its volume is detached
    objects: [*tainted]
    related: [*missing, *attachment]
    expect: {worker: hold volumes-attached}
  - name: a volume that does not come off is reported
    watchedFor: 15m
    objects: [*tainted]
    related: [*missing, *attachment]
    expect: {worker: report volumes-stuck}
  - name: but not before the node has been taken out of service
    params: {goneFor: 1h}
    watchedFor: 15m
    related: [*missing, *attachment]
    expect: {worker: hold volumes-attached}
  - name: nor on a machine that is not gone
    watchedFor: 15m
    objects: [{<<: *node, spec: {taints: [{<<: *outOfService, value: nodeshutdown}]}}]
    related: [*machine, *attachment]
    expect: {worker: skip}
  - name: then the Node goes, whatever other nodes have attached
    watchedFor: 15m
    objects: [*tainted]
    related: [*missing, {<<: *attachment, spec: {nodeName: other}}]
    expect: {worker: {verdict: act, action: delete}}
  - name: attachments that cannot be read hold the Node
    unreadable: [attachments]
    related: [*missing]
    expect: {worker: hold related-unknown}
  - name: a node that is Ready again is put back in service
    objects: [{<<: *tainted, status: *ready}]
    expect: {worker: {verdict: act, rule: back-in-service}}
  - name: so is one whose machine turns out to be running
    objects: [*tainted]
    related: [*machine]
    expect: {worker: {verdict: act, rule: back-in-service}}
  - {name: but not one that nobody can be asked about, objects: [*tainted], expect: {worker: report no-source}}
  - name: an administrator's out-of-service taint stays
    objects: [{<<: *node, spec: {taints: [{<<: *outOfService, value: nodeshutdown}]}, status: *ready}]
    expect: {worker: skip unchanged}
