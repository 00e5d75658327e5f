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
  - name: a probe that calls every machine gone deletes at most maxDeletes
    params: {<<: *probe, maxDeletes: 1}
    lookups: {probe: {state: gone}}
    objects: [{<<: *node, metadata: {name: worker-2}}]
    expect: {worker: {verdict: act, action: delete}, worker-2: hold max-actions}
