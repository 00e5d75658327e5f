apiVersion: sexton.dev/v1alpha1
kind: SextonTest
templates:
  - &record {apiVersion: cns.vmware.com/v1alpha1, kind: CnsVolumeOperationRequest}
  - &meta {namespace: kube-system, creationTimestamp: 2027-01-10T11:00:00Z}
  - &success {taskStatus: Success, taskInvocationTimestamp: 2027-01-10T11:30:00Z}
  - &running {<<: *success, taskStatus: InProgress}
  - &done {latestOperationDetails: [*success]}
given:
  at: 2027-01-10T12:00:00Z
cases:
  - name: a finished record goes, however its last task ended
    objects:
      - {<<: *record, metadata: {<<: *meta, name: retried}, status: {latestOperationDetails: [*running, *success]}}
      - {<<: *record, metadata: {<<: *meta, name: no-task}}
      - <<: *record
        metadata: {<<: *meta, name: failed}
        status: {latestOperationDetails: [{<<: *success, taskStatus: Error, error: no space}]}
      - <<: *record
        metadata: {<<: *meta, name: aborted}
        status: {latestOperationDetails: [{<<: *success, taskStatus: TrackingAborted}]}
    expect: {retried: act, no-task: act, failed: act, aborted: act}

  - name: its age counts from its last task
    params: {minAge: 20m}
    at: 2027-01-10T11:49:59Z
    objects:
      - {<<: *record, metadata: {<<: *meta, name: young}, status: *done}
    expect:
      young: {verdict: wait, due: 2027-01-10T11:50:00Z}

  - name: a running task outlasts minAge
    objects: &reused
      - {<<: *record, metadata: {<<: *meta, name: reused}, status: {latestOperationDetails: [*success, *running]}}
    expect:
      reused: {verdict: wait, rule: stuck, due: 2027-01-10T12:30:00Z}

  - name: a task that never ends is reported, not deleted
    at: 2028-01-01T00:00:00Z
    objects: *reused
    expect: {reused: report stuck}

  - name: a record that the driver may still read stays
    objects:
      - <<: *record
        metadata: {<<: *meta, name: partial}
        status: {latestOperationDetails: [{<<: *success, taskStatus: PartiallyFailed}]}
      - <<: *record
        metadata: {<<: *meta, name: novel}
        status: {latestOperationDetails: [{<<: *success, taskStatus: Paused}]}
      - <<: *record
        metadata: {<<: *meta, name: unlisted}
        status: {latestOperationDetails: [{<<: *success, taskStatus: Error, error: failed to add task to list view}]}
      - {<<: *record, metadata: {<<: *meta, name: reserved}, status: {<<: *done, quotaDetails: {reserved: 1Gi}}}
      - {<<: *record, metadata: {<<: *meta, name: released}, status: {<<: *done, quotaDetails: {reserved: "0"}}}
    expect:
      partial: hold partially-failed
      novel: hold unknown-status
      unlisted: hold list-view-error
      reserved: hold quota-reserved
      released: act

  - name: a record stays while its claim or snapshot is being made
    objects: &provisioning
      - {<<: *record, metadata: {<<: *meta, name: pvc-uid-pending}, status: *done}
      - {<<: *record, metadata: {<<: *meta, name: pvc-uid-bound}, status: *done}
      - {<<: *record, metadata: {<<: *meta, name: snapshot-00000000-0000-0000-0000-000000000001-disk}, status: *done}
    related:
      - &claim {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: pending, namespace: shop}}
      - {<<: *claim, metadata: {name: bound, namespace: shop}, status: {phase: Bound}}
      - apiVersion: snapshot.storage.k8s.io/v1
        kind: VolumeSnapshot
        metadata: {name: nightly, namespace: shop, uid: 00000000-0000-0000-0000-000000000001}
    expect:
      pvc-uid-pending: hold claim-pending
      pvc-uid-bound: act
      snapshot-00000000-0000-0000-0000-000000000001-disk: hold snapshot-not-ready

  - name: unreadable claims hold only the records of claims
    objects: *provisioning
    unreadable: [pendingClaims]
    expect:
      pvc-uid-bound: hold related-unknown
      snapshot-00000000-0000-0000-0000-000000000001-disk: act

  - name: a deploy tool's mark against deletion holds
    objects:
      - {<<: *record, metadata: {<<: *meta, name: marked, annotations: {helm.sh/resource-policy: keep}}, status: *done}
    expect: {marked: hold never-delete}
