# A Node's Lease normally goes with it. One that was written without an owner reference stays.
apiVersion: sexton.dev/v1alpha1
kind: SextonJob
metadata:
  name: orphaned-leases
spec:
  description: Deletes node Leases whose Node is gone.
  params:
    archive: false
    minAge: 1h  # how long after its last renewal a Lease stays
  require:
    - that: duration(params.minAge) > duration('0')
      message: minAge must be a positive duration
  target:
    resources: [leases.coordination.k8s.io]
    namespaces: [kube-node-lease]
  # Not a watch: every kubelet renews its Lease every ten seconds.
  triggers:
    schedule: "@hourly"
    onStart: true

  related:
    nodes:
      resources: [nodes]
      metadataOnly: true
      key: object.metadata.name

  rules:
    - name: orphaned
      when: size(related.nodes(object.metadata.name)) == 0
      # A kubelet may run without a Node, and its Lease is then the only sign that the machine is alive.
      due: timestamp(object.?spec.renewTime.orValue(object.metadata.creationTimestamp)) + duration(params.minAge)
      unless:
        # Its author has told a deploy tool never to delete it.
        - reason: never-delete
          when: markedNeverDelete(object)
        # A kubelet holds the Lease of its own name. Any other belongs to some other program.
        - reason: not-a-node-lease
          when: object.?spec.holderIdentity.orValue('') != object.metadata.name
      action:
        delete:
          archive: ${params.archive}
