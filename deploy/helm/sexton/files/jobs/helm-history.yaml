# Helm stores each revision of a release as a Secret, and says all that matters here in its labels.
apiVersion: sexton.dev/v1alpha1
kind: SextonJob
metadata:
  name: helm-history
spec:
  description: Deletes all but the newest revisions of each Helm release, and the deployed one.
  params:
    keep: 10  # how many of a release's newest revisions stay
    namespaces: ['*']
    excludeNamespaces: [openshift, 'openshift-*', 'cattle-*', 'vmware-system-*']
    archive: false
  require:
    - that: params.keep >= 1
      message: keep must be at least 1, since Helm numbers the next revision from the newest
  target:
    resources: [secrets]
    namespaces: ${params.namespaces}
    excludeNamespaces: ${params.excludeNamespaces}
    labelSelector: &helm
      matchLabels: {owner: helm}
    metadataOnly: true
  triggers:
    schedule: "@hourly"
    onStart: true

  related:
    # Any status but these four may be work in progress: the pending ones, `uninstalling`, or one yet to be invented.
    unsettled:
      resources: [secrets]
      namespaces: ${params.namespaces}
      labelSelector: *helm
      metadataOnly: true
      when: "!(label(object, 'status') in ['deployed', 'superseded', 'failed', 'uninstalled'])"
      byNamespace: true
      key: release

  variables:
    release: label(object, 'name')
    version: label(object, 'version')

  rules:
    - name: old-revision
      # A copy under another name is somebody's backup, and neither goes nor counts.
      when: version.matches('^[0-9]+$') && object.metadata.name == 'sh.helm.release.v1.' + release + '.v' + version
      unless:
        # It is what runs, however many upgrades have failed since.
        - reason: deployed
          when: label(object, 'status') == 'deployed'
        # Helm is at work on the release, and may roll back to any revision.
        - reason: release-pending
          when: size(related.unsettled(object.metadata.namespace, release)) > 0
      keep:
        newest: ${params.keep}
        groupBy: release
        orderBy: int(version)
      action:
        delete:
          archive: ${params.archive}
