# Kubernetes cannot tell a node that is slow from one that is switched off or no longer exists.
# This job asks, as a cloud controller would: a probe service, or else the node's OpenShift Machine.
apiVersion: sexton.dev/v1alpha1
kind: SextonJob
metadata:
  name: node-lifecycle
spec:
  description: Taints nodes that are shut down, and deletes those whose machine is gone.
  params:
    probeUrl: ""        # the service to ask; with none, OpenShift's Machines are read
    monitorPeriod: 5s   # how often the probe is asked about a node that is not Ready
    goneFor: 1m         # how long a machine must stay gone before its Node is deleted
    concurrentSyncs: 1  # how many nodes the probe is asked about at once
    maxDeletes: 3       # the most Nodes deleted in any deleteWindow
    deleteWindow: 1h
  require:
    - that: duration(params.monitorPeriod) > duration('0')
      message: monitorPeriod must be a duration above zero
    - that: duration(params.goneFor) > duration('0')
      message: goneFor must be a duration above zero
    - that: params.concurrentSyncs >= 1
      message: concurrentSyncs must be at least 1
    - that: params.maxDeletes >= 1
      message: maxDeletes must be at least 1
    - that: duration(params.deleteWindow) > duration('0')
      message: deleteWindow must be a duration above zero
  target:
    resources: [nodes]
  triggers:
    watch: true

  # It answers {"state": "running" | "shutdown" | "gone"}. A time-out or an error holds the node.
  lookups:
    probe:
      url: ${params.probeUrl}
      query:
        node: object.metadata.name
        providerID: object.?spec.providerID.orValue('')
      refresh: ${params.monitorPeriod}
      concurrency: ${params.concurrentSyncs}

  related:
    machines:
      resources: [machines.machine.openshift.io]
      optional: true  # only OpenShift has them
      key: object.metadata.namespace + '/' + object.metadata.name
      value: >-
        {
          'instanceExists': condition(object, 'InstanceExists').orValue({}),
          'power': annotation(object, 'machine.openshift.io/instance-state'),
          'phase': object.?status.phase.orValue(''),
          'updated': object.?status.lastUpdated.orValue(object.metadata.creationTimestamp)
        }
    leaseRenewals:
      resources: [leases.coordination.k8s.io]
      namespaces: [kube-node-lease]
      when: has(object.?spec.renewTime)
      key: object.metadata.name
      value: object.spec.renewTime

  variables:
    hasProbe: params.probeUrl != ''
    state: "hasProbe ? probeState : machineState"
    probeState: "type(lookups.probe) == map ? lookups.probe.?state.orValue('') : ''"

    itsMachines: related.machines(annotation(object, 'machine.openshift.io/machine'))
    machine: itsMachines[0]
    # InstanceNotCreated is a machine that is still to come, not one that is gone.
    instanceMissing: >-
      machine.instanceExists.?status.orValue('') == 'False'
      && machine.instanceExists.?reason.orValue('') == 'InstanceMissing'
    # Only poweredOff is shut down: a suspended machine can resume with its mounts.
    machineState: "instanceMissing ? 'gone' : machine.power == 'poweredOff' ? 'shutdown' : 'running'"

    # The kubelet shows that it is alive in its Ready condition and, more often, in its Lease.
    heartbeats: >-
      object.?status.conditions.orValue([])
        .filter(c, c.type == 'Ready' && has(c.lastHeartbeatTime)).map(c, c.lastHeartbeatTime)
      + related.leaseRenewals(object.metadata.name)
    lastHeartbeat: "size(heartbeats) == 0 ? created(object) : heartbeats.map(time, timestamp(time)).max()"
    aliveSince(time): lastHeartbeat >= timestamp(time)

  rules:
    # This rule comes first, so nobody is asked about a Ready node. The rest see only the others.
    - name: ready
      when: isTrue(object, 'Ready')
      action:
        taint:
          remove: {key: node.cloudprovider.kubernetes.io/shutdown, effect: NoSchedule}

    # With nobody to ask, silence must not pass for "gone", nor for "all is well".
    - name: no-source
      when: "!hasProbe && size(itsMachines) == 0"
      action:
        report: {}

    # A broken or newer probe may mean anything by another answer.
    - name: unknown-state
      when: "!(state in ['running', 'shutdown', 'gone'])"
      action:
        report: {}

    - name: shutdown
      when: state == 'shutdown'
      unless:
        # A Failed Machine is never checked again, so it may have been switched on since.
        - reason: stale-machine
          when: "!hasProbe && machine.phase == 'Failed' && aliveSince(machine.updated)"
      action:
        taint:
          add: {key: node.cloudprovider.kubernetes.io/shutdown, effect: NoSchedule}

    - name: gone
      when: state == 'gone'
      # A moment's wrong answer must not cost a Node.
      for: ${params.goneFor}
      unless:
        # A Machine can say "missing" for months. Its node, alive since, may only be rebooting.
        - reason: stale-machine
          when: "!hasProbe && aliveSince(machine.instanceExists.lastTransitionTime)"
      # A provider that lies must not empty the cluster. Taints are not counted.
      maxActions:
        count: ${params.maxDeletes}
        per: ${params.deleteWindow}
      action:
        delete: {}
