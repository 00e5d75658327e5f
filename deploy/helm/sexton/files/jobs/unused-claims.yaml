apiVersion: sexton.dev/v1alpha1
kind: SextonJob
metadata:
  name: unused-claims
spec:
  description: Reports claims that nothing uses, and deletes those that have opted in.
  params:
    unusedFor: 7d  # how long a claim must be seen unused; its age does not count
    namespaces: ['*']
    excludeNamespaces: [openshift, 'openshift-*', 'cattle-*', 'vmware-system-*']
    archive: false
  require:
    - that: duration(params.unusedFor) > duration('0')
      message: unusedFor must be a duration above zero
  target:
    resources: [persistentvolumeclaims]
    namespaces: ${params.namespaces}
    excludeNamespaces: ${params.excludeNamespaces}
    metadataOnly: true
  triggers:
    watch: true

  related:
    users:
      resources: [pods, replicationcontrollers, deployments.apps, replicasets.apps, statefulsets.apps,
                  daemonsets.apps, jobs.batch, cronjobs.batch]
      namespaces: ${params.namespaces}
      byNamespace: true
      key: podSpec(object).?volumes.orValue([]).filter(v, has(v.persistentVolumeClaim)).map(v, v.persistentVolumeClaim.claimName)
    # A halted KubeVirt machine has no pod. A DataVolume's claim has its name, and older CRDs have no memoryDump.
    virtualMachines:
      resources: [virtualmachines.kubevirt.io]
      optional: true
      namespaces: ${params.namespaces}
      byNamespace: true
      key: >-
        object.spec.?template.spec.volumes.orValue([])
          .map(v, v.?persistentVolumeClaim.claimName.or(v.?dataVolume.name)
                   .or(v.?ephemeral.persistentVolumeClaim.claimName).or(dyn(v).?memoryDump.claimName))
          .filter(claim, claim.hasValue()).map(claim, claim.value())
    # A StatefulSet names its claims TEMPLATE-SET-ORDINAL.
    sets:
      resources: [statefulsets.apps]
      namespaces: ${params.namespaces}
      byNamespace: true
      key: object.spec.?volumeClaimTemplates.orValue([]).map(t, t.metadata.name + '-' + object.metadata.name)

  variables:
    name: object.metadata.name
    deletable: optedIn(object, 'sexton.dev/unused-claims')
    used: >-
      size(related.users(object.metadata.namespace, name)) > 0
      || size(related.virtualMachines(object.metadata.namespace, name)) > 0
    ofStatefulSet: >-
      name.matches('-[0-9]+$')
      && size(related.sets(object.metadata.namespace, name.substring(0, name.lastIndexOf('-')))) > 0

  rules:
    - name: unused
      when: "!deletable && !used && !ofStatefulSet && !owned(object)"
      for: ${params.unusedFor}
      action:
        report: {}

    - name: opted-in
      when: deletable
      for: ${params.unusedFor}
      unless:
        # Its author has told a deploy tool never to delete it.
        - reason: never-delete
          when: markedNeverDelete(object)
        # A workload or virtual machine with no pods now will mount it again.
        - reason: in-use
          when: used
        # A set that is scaled down expects its data back.
        - reason: stateful-set
          when: ofStatefulSet
        # Its owner may use it in a way that cannot be seen here.
        - reason: owned
          when: owned(object)
        # It would come back, empty.
        - reason: gitops
          when: gitOpsManaged(object)
        # Likewise at the next upgrade of its release.
        - reason: deployed
          when: helmDeployed(object)
      event: true
      action:
        delete:
          archive: ${params.archive}
