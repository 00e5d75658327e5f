apiVersion: sexton.dev/v1alpha1
kind: SextonTest
templates:
  - &namespace {apiVersion: v1, kind: Namespace}
  - &preview {name: pr-7, creationTimestamp: 2027-01-01T00:00:00Z, labels: {examples.sexton.dev/preview: "true"}}
given:
  objects: [{<<: *namespace, metadata: *preview}]
cases:
  - name: the warning is due a day before the expiry, which counts from creation until there is a deploy
    at: 2027-01-02T00:00:00Z
    expect: {pr-7: {verdict: wait, rule: warn, due: 2027-01-03T00:00:00Z}}
  - name: a preview that expired long ago is still warned first
    at: 2027-02-01T00:00:00Z
    expect: {pr-7: {verdict: act, rule: warn}}
  - name: a late warning delays the delete
    at: 2027-02-01T00:00:00Z
    sent: {warn: {outcome: succeeded, ago: 23h}}
    expect: {pr-7: {verdict: wait, rule: expired, due: 2027-02-01T01:00:00Z}}
  - name: it is deleted a day after the warning arrived
    at: 2027-01-04T00:00:00Z
    sent: {warn: {outcome: succeeded, ago: 1d}}
    expect: {pr-7: {verdict: act, rule: expired}}
  - name: a notice that is shortened after the warning does not bring the delete before the expiry
    at: 2027-01-03T23:30:00Z
    params: {notice: 1h}
    sent: {warn: {outcome: succeeded, ago: 23h}}
    expect: {pr-7: {verdict: wait, rule: expired, due: 2027-01-04T00:00:00Z}}
  - name: a new deploy moves the expiry
    at: 2027-01-05T00:00:00Z
    objects: &redeployed [{<<: *namespace, metadata: {<<: *preview, annotations: {examples.sexton.dev/deployed: "2027-01-04T00:00:00Z"}}}]
    sent: {warn: {outcome: succeeded, ago: 2d, older: true}}
    expect: {pr-7: {verdict: wait, rule: warn, due: 2027-01-06T00:00:00Z}}
  - name: the warning for an earlier deploy does not count
    at: 2027-01-08T00:00:00Z
    objects: *redeployed
    sent: {warn: {outcome: succeeded, ago: 5d, older: true}}
    expect: {pr-7: {verdict: act, rule: warn}}
  - name: a time that cannot be read is an error, and nothing is deleted
    at: 2027-02-01T00:00:00Z
    objects: [{<<: *namespace, metadata: {<<: *preview, annotations: {examples.sexton.dev/deployed: yesterday}}}]
    sent: {warn: {outcome: succeeded, ago: 2d}}
    expect: {pr-7: error}
  - name: a preview that contains a kept object stays
    at: 2027-02-01T00:00:00Z
    related: [{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: pr-7, labels: {sexton.dev/keep: "true"}}}]
    sent: {warn: {outcome: succeeded, ago: 2d}}
    expect: {pr-7: hold holds-kept}
  - name: nobody is warned about a preview that is already being deleted
    at: 2027-02-01T00:00:00Z
    objects: [{<<: *namespace, metadata: {<<: *preview, deletionTimestamp: 2027-01-31T00:00:00Z}}]
    expect: {pr-7: skip}
  - name: other Namespaces are left alone
    at: 2027-02-01T00:00:00Z
    objects: [{<<: *namespace, metadata: {<<: *preview, labels: {}}}]
    expect: {pr-7: skip not-selected}
