# Honours the marks of kube-janitor and Kyverno as they are. Of several marks, the earliest expiry counts.
apiVersion: sexton.dev/v1alpha1
kind: SextonJob
metadata:
  name: ttl
spec:
  description: Deletes objects whose kube-janitor or Kyverno TTL mark has expired.
  params:
    # Add `namespaces` to let whole Namespaces expire.
    resources:
      [pods, deployments.apps, statefulsets.apps, daemonsets.apps, replicasets.apps, jobs.batch, cronjobs.batch, configmaps, services]
    warnBefore: 1h  # how long before expiry the warning Event comes; 0s for none
    namespaces: ['*']
    excludeNamespaces: [openshift, 'openshift-*', 'cattle-*', 'vmware-system-*']
    archive: false
  require:
    - that: parseDuration(params.warnBefore).orValue(duration('-1s')) >= duration('0')
      message: warnBefore must be a duration, and not negative
  target:
    resources: ${params.resources}
    namespaces: ${params.namespaces}
    excludeNamespaces: ${params.excludeNamespaces}
    metadataOnly: true
  triggers:
    watch: true

  related:
    keptLeases:
      resources: [leases.coordination.k8s.io]
      namespaces: ${params.namespaces}
      fieldSelector: metadata.namespace!=kube-node-lease  # spares the watch every node's heartbeat
      metadataOnly: true
      when: object.metadata.?labels['sexton.dev/keep'].or(object.metadata.?annotations['sexton.dev/keep']).hasValue()
      byNamespace: true

  variables:
    ttl: object.metadata.?annotations['janitor/ttl']
    expires: object.metadata.?annotations['janitor/expires']
    kyverno: object.metadata.?labels['cleanup.kyverno.io/ttl']
    refreshed: object.metadata.?annotations['sexton.dev/ttl-refreshed']
    start: "refreshed.hasValue() ? parseTime(refreshed.value()).optMap(time, [time, created(object)].max()) : optional.of(created(object))"
    after(text): start.optFlatMap(time, parseDuration(text).optMap(span, time + span))
    # An entry for each mark that sets an end: the time, or none if it cannot be read.
    # Zero is never for kube-janitor, and at once for Kyverno.
    ends: >-
      (!ttl.hasValue() || ttl.value().lowerAscii() == 'forever' || ttl.value().matches('^0+[smhdw]$') ? []
        : [ttl.value().matches('^[0-9]+[smhdw]$') ? after(ttl.value()) : optional.none()])
      + (!expires.hasValue() ? []
        : [expires.value().matches('^[0-9-]{10}(T[0-9:]{5}(:[0-9]{2}Z)?)?$') ? parseTime(expires.value()) : optional.none()])
      + (!kyverno.hasValue() ? [] : [parseTime(kyverno.value()).or(after(kyverno.value()))])
    expiry: ends.map(end, end.value()).min()

  rules:
    # It comes first, so that no other mark deletes an object whose author may have meant something else.
    - name: unreadable-mark
      when: ends.exists(end, !end.hasValue())
      action:
        report: {event: true}

    - name: expired
      when: size(ends) > 0
      due: expiry
      unless: &holds
        # Marks are inherited, as by a Deployment's ReplicaSets; the owner decides.
        - reason: owned
          when: owned(object)
        # It would only come back.
        - reason: gitops-managed
          when: gitOpsManaged(object)
        # Sexton marks its own Lease, so it never deletes the Namespace that it runs from.
        - reason: holds-kept-lease
          when: object.kind == 'Namespace' && size(related.keptLeases(object.metadata.name)) > 0
      action:
        delete:
          archive: ${params.archive}

    - name: expiring
      when: size(ends) > 0 && !has(object.metadata.deletionTimestamp)
      due: expiry - duration(params.warnBefore)
      unless: *holds
      action:
        report: {event: true}
