apiVersion: sexton.dev/v1alpha1
kind: SextonTest
templates:
  - &map {apiVersion: v1, kind: ConfigMap}
  - &replicas {apiVersion: apps/v1, kind: ReplicaSet}
  - &namespace {apiVersion: v1, kind: Namespace}
  - &lease {apiVersion: coordination.k8s.io/v1, kind: Lease}
  - &old {namespace: shop, creationTimestamp: 2027-01-05T00:00:00Z}
  - &owners [{apiVersion: apps/v1, kind: Deployment, name: web, uid: web}]
given:
  at: 2027-01-10T00:00:00Z
cases:
  - name: janitor/ttl counts from creation, and forever and zero never expire
    params: {warnBefore: 0s}
    objects:
      - {<<: *map, metadata: {<<: *old, name: unmarked}}
      - {<<: *map, metadata: {<<: *old, name: seconds, annotations: {janitor/ttl: 30s}}}
      - {<<: *map, metadata: {<<: *old, name: minutes, annotations: {janitor/ttl: 7201m}}}
      - {<<: *map, metadata: {<<: *old, name: hours, annotations: {janitor/ttl: 120h}}}
      - {<<: *map, metadata: {<<: *old, name: days, annotations: {janitor/ttl: 2d}}}
      - {<<: *map, metadata: {<<: *old, name: weeks, annotations: {janitor/ttl: 1w}}}
      - {<<: *map, metadata: {<<: *old, name: forever, annotations: {janitor/ttl: forever}}}
      - {<<: *map, metadata: {<<: *old, name: capitals, annotations: {janitor/ttl: ForEver}}}
      - {<<: *map, metadata: {<<: *old, name: zero, annotations: {janitor/ttl: 0s}}}
      - {<<: *map, metadata: {<<: *old, name: zeros, annotations: {janitor/ttl: 00d}}}
    expect:
      unmarked: skip
      seconds: act
      minutes: {verdict: wait, due: 2027-01-10T00:01:00Z}
      hours: act
      days: act
      weeks: {verdict: wait, due: 2027-01-12T00:00:00Z}
      forever: skip
      capitals: skip
      zero: skip
      zeros: skip

  - name: janitor/expires takes three forms, and applies even with forever
    params: {warnBefore: 0s}
    objects:
      - {<<: *map, metadata: {<<: *old, name: date, annotations: {janitor/expires: '2027-01-31'}}}
      - {<<: *map, metadata: {<<: *old, name: minute, annotations: {janitor/expires: '2027-01-31T18:30'}}}
      - {<<: *map, metadata: {<<: *old, name: second, annotations: {janitor/expires: '2027-01-31T18:30:05Z'}}}
      - {<<: *map, metadata: {<<: *old, name: forever, annotations: {janitor/expires: '2027-01-09', janitor/ttl: forever}}}
    expect:
      date: {verdict: wait, due: 2027-01-31T00:00:00Z}
      minute: {verdict: wait, due: 2027-01-31T18:30:00Z}
      second: {verdict: wait, due: 2027-01-31T18:30:05Z}
      forever: act

  - name: Kyverno's label takes durations and times, and zero expires at once
    params: {warnBefore: 0s}
    objects:
      - {<<: *map, metadata: {<<: *old, name: mixed, labels: {cleanup.kyverno.io/ttl: '1w1d1h30m'}}}
      - {<<: *map, metadata: {<<: *old, name: fraction, labels: {cleanup.kyverno.io/ttl: '1.5h'}}}
      - {<<: *map, metadata: {<<: *old, name: zero, labels: {cleanup.kyverno.io/ttl: '0'}}}
      - {<<: *map, metadata: {<<: *old, name: zero-seconds, labels: {cleanup.kyverno.io/ttl: '0s'}}}
      - {<<: *map, metadata: {<<: *old, name: date, labels: {cleanup.kyverno.io/ttl: '2027-01-31'}}}
      - {<<: *map, metadata: {<<: *old, name: time, labels: {cleanup.kyverno.io/ttl: '2027-01-31T183000Z'}}}
    expect:
      mixed: {verdict: wait, due: 2027-01-13T01:30:00Z}
      fraction: act
      zero: act
      zero-seconds: act
      date: {verdict: wait, due: 2027-01-31T00:00:00Z}
      time: {verdict: wait, due: 2027-01-31T18:30:00Z}

  - name: Kyverno's units may be spelt out, in either case
    params: {warnBefore: 0s}
    objects:
      - {<<: *map, metadata: {<<: *old, name: days, labels: {cleanup.kyverno.io/ttl: '7days'}}}
      - {<<: *map, metadata: {<<: *old, name: week, labels: {cleanup.kyverno.io/ttl: '1week'}}}
      - {<<: *map, metadata: {<<: *old, name: wk, labels: {cleanup.kyverno.io/ttl: '1wk'}}}
      - {<<: *map, metadata: {<<: *old, name: capital-day, labels: {cleanup.kyverno.io/ttl: '6D'}}}
      - {<<: *map, metadata: {<<: *old, name: capital-hour, labels: {cleanup.kyverno.io/ttl: '121H'}}}
      - {<<: *map, metadata: {<<: *old, name: hours, labels: {cleanup.kyverno.io/ttl: '122hours'}}}
      - {<<: *map, metadata: {<<: *old, name: hr, labels: {cleanup.kyverno.io/ttl: '123hr'}}}
      - {<<: *map, metadata: {<<: *old, name: min, labels: {cleanup.kyverno.io/ttl: '7230min'}}}
      - {<<: *map, metadata: {<<: *old, name: several, labels: {cleanup.kyverno.io/ttl: '5Days1hour2minutes3seconds'}}}
      - {<<: *map, metadata: {<<: *old, name: millis, labels: {cleanup.kyverno.io/ttl: '5d2000ms'}}}
    expect:
      days: {verdict: wait, due: 2027-01-12T00:00:00Z}
      week: {verdict: wait, due: 2027-01-12T00:00:00Z}
      wk: {verdict: wait, due: 2027-01-12T00:00:00Z}
      capital-day: {verdict: wait, due: 2027-01-11T00:00:00Z}
      capital-hour: {verdict: wait, due: 2027-01-10T01:00:00Z}
      hours: {verdict: wait, due: 2027-01-10T02:00:00Z}
      hr: {verdict: wait, due: 2027-01-10T03:00:00Z}
      min: {verdict: wait, due: 2027-01-10T00:30:00Z}
      several: {verdict: wait, due: 2027-01-10T01:02:03Z}
      millis: {verdict: wait, due: 2027-01-10T00:00:02Z}

  - name: what Kyverno refuses, or reads otherwise than a person may, is unreadable
    objects:
      - {<<: *map, metadata: {<<: *old, name: half-days, labels: {cleanup.kyverno.io/ttl: '1.5d'}}}
      - {<<: *map, metadata: {<<: *old, name: half-day, labels: {cleanup.kyverno.io/ttl: '0.5d'}}}
      - {<<: *map, metadata: {<<: *old, name: half-weeks, labels: {cleanup.kyverno.io/ttl: '2.5w'}}}
      - {<<: *map, metadata: {<<: *old, name: half-hours, labels: {cleanup.kyverno.io/ttl: '1.5hours'}}}
      - {<<: *map, metadata: {<<: *old, name: half-capital, labels: {cleanup.kyverno.io/ttl: '1.5H'}}}
      - {<<: *map, metadata: {<<: *old, name: day-and-half, labels: {cleanup.kyverno.io/ttl: '1d1.5h'}}}
      - {<<: *map, metadata: {<<: *old, name: capital-m, labels: {cleanup.kyverno.io/ttl: '1M'}}}
      - {<<: *map, metadata: {<<: *old, name: months, labels: {cleanup.kyverno.io/ttl: '6months'}}}
      - {<<: *map, metadata: {<<: *old, name: part-known, labels: {cleanup.kyverno.io/ttl: '1d6months'}}}
      - {<<: *map, metadata: {<<: *old, name: hrs, labels: {cleanup.kyverno.io/ttl: '2hrs'}}}
    expect:
      half-days: report unreadable-mark
      half-day: report unreadable-mark
      half-weeks: report unreadable-mark
      half-hours: report unreadable-mark
      half-capital: report unreadable-mark
      day-and-half: report unreadable-mark
      capital-m: report unreadable-mark
      months: report unreadable-mark
      part-known: report unreadable-mark
      hrs: report unreadable-mark

  - name: the earliest of several marks counts
    params: {warnBefore: 0s}
    objects:
      - {<<: *map, metadata: {<<: *old, name: all, annotations: {janitor/ttl: 2w, janitor/expires: '2027-01-31'}, labels: {cleanup.kyverno.io/ttl: '6d'}}}
    expect:
      all: {verdict: wait, due: 2027-01-11T00:00:00Z}

  - name: a refresh restarts durations, but moves no date and shortens no life
    params: {warnBefore: 0s}
    objects:
      - {<<: *map, metadata: {<<: *old, name: janitor, annotations: {janitor/ttl: 2d, sexton.dev/ttl-refreshed: '2027-01-09T23:00:00Z'}}}
      - {<<: *map, metadata: {<<: *old, name: kyverno, annotations: {sexton.dev/ttl-refreshed: '2027-01-09T23:00:00Z'}, labels: {cleanup.kyverno.io/ttl: '2d'}}}
      - {<<: *map, metadata: {<<: *old, name: lapsed, annotations: {janitor/ttl: 2d, sexton.dev/ttl-refreshed: '2027-01-07'}}}
      - {<<: *map, metadata: {<<: *old, name: date, annotations: {janitor/expires: '2027-01-09', sexton.dev/ttl-refreshed: '2027-01-09T23:00:00Z'}}}
      - {<<: *map, metadata: {<<: *old, name: backdated, annotations: {janitor/ttl: 1w, sexton.dev/ttl-refreshed: '2020-01-01'}}}
    expect:
      janitor: {verdict: wait, due: 2027-01-11T23:00:00Z}
      kyverno: {verdict: wait, due: 2027-01-11T23:00:00Z}
      lapsed: act
      date: act
      backdated: {verdict: wait, due: 2027-01-12T00:00:00Z}

  - name: a duration counts from the last deploy, if a param names its annotation
    params: {warnBefore: 0s, deploymentTimeAnnotation: deployed-at}
    objects:
      - &redeployed {<<: *map, metadata: {<<: *old, name: redeployed, annotations: {janitor/ttl: 2d, deployed-at: '2027-01-09T00:00:00Z'}}}
      - {<<: *map, metadata: {<<: *old, name: refreshed, annotations: {janitor/ttl: 2d, deployed-at: '2027-01-06T00:00:00Z', sexton.dev/ttl-refreshed: '2027-01-09'}}}
      - {<<: *map, metadata: {<<: *old, name: backdated, annotations: {janitor/ttl: 1w, deployed-at: '2020-01-01T00:00:00Z'}}}
      - {<<: *map, metadata: {<<: *old, name: without, annotations: {janitor/ttl: 2d}}}
      - {<<: *map, metadata: {<<: *old, name: garbled, annotations: {janitor/ttl: 2d, deployed-at: today}}}
    expect:
      redeployed: {verdict: wait, due: 2027-01-11T00:00:00Z}
      refreshed: {verdict: wait, due: 2027-01-11T00:00:00Z}
      backdated: {verdict: wait, due: 2027-01-12T00:00:00Z}
      without: act
      garbled: report unreadable-mark

  - name: without that param the annotation means nothing
    objects: [*redeployed]
    expect:
      redeployed: act

  - name: a mark that cannot be read is reported, whatever the others say
    objects:
      - {<<: *map, metadata: {<<: *old, name: months, annotations: {janitor/ttl: 6months}}}
      - {<<: *map, metadata: {<<: *old, name: compound, annotations: {janitor/ttl: 1h30m}}}
      - {<<: *map, metadata: {<<: *old, name: negative, annotations: {janitor/ttl: -1d}}}
      - {<<: *map, metadata: {<<: *old, name: no-unit, annotations: {janitor/ttl: '0'}}}
      - {<<: *map, metadata: {<<: *old, name: empty, annotations: {janitor/ttl: ''}}}
      - {<<: *map, metadata: {<<: *old, name: huge, annotations: {janitor/ttl: 99999999999w}}}
      - {<<: *map, metadata: {<<: *old, name: no-such-day, annotations: {janitor/expires: '2026-02-30'}}}
      - {<<: *map, metadata: {<<: *old, name: offset, annotations: {janitor/expires: '2027-01-01T00:00:00+02:00'}}}
      - {<<: *map, metadata: {<<: *old, name: kyverno-form, annotations: {janitor/expires: '2027-01-01T183000Z'}}}
      - {<<: *map, metadata: {<<: *old, name: kyverno, labels: {cleanup.kyverno.io/ttl: 'forever'}}}
      - {<<: *map, metadata: {<<: *old, name: one-of-two, annotations: {janitor/ttl: 1d, janitor/expires: 'soon'}}}
      - {<<: *map, metadata: {<<: *old, name: refresh, annotations: {janitor/ttl: 1d, sexton.dev/ttl-refreshed: 'yesterday'}}}
    expect:
      months: report unreadable-mark
      compound: report unreadable-mark
      negative: report unreadable-mark
      no-unit: report unreadable-mark
      empty: report unreadable-mark
      huge: report unreadable-mark
      no-such-day: report unreadable-mark
      offset: report unreadable-mark
      kyverno-form: report unreadable-mark
      kyverno: report unreadable-mark
      one-of-two: report unreadable-mark
      refresh: report unreadable-mark

  - name: a warning comes an hour before expiry, and not for what is already going
    objects:
      - {<<: *map, metadata: {<<: *old, name: soon, annotations: {janitor/ttl: 121h}}}
      - {<<: *map, metadata: {<<: *old, name: later, annotations: {janitor/ttl: 122h}}}
      - {<<: *map, metadata: {<<: *old, name: going, annotations: {janitor/ttl: 1d}, deletionTimestamp: 2027-01-09T00:00:00Z}}
    expect:
      soon: report expiring
      later: {verdict: wait, due: 2027-01-10T01:00:00Z}
      going: skip terminating

  - name: what an owner or a GitOps tool manages is neither deleted nor warned
    objects:
      - {<<: *replicas, metadata: {<<: *old, name: inherited, annotations: {janitor/ttl: 1d}, ownerReferences: *owners}}
      - {<<: *replicas, metadata: {<<: *old, name: inherited-soon, annotations: {janitor/ttl: 121h}, ownerReferences: *owners}}
      - {<<: *map, metadata: {<<: *old, name: argo, annotations: {janitor/ttl: 1d, argocd.argoproj.io/tracking-id: shop}}}
      - {<<: *map, metadata: {<<: *old, name: flux-soon, annotations: {janitor/ttl: 121h}, labels: {kustomize.toolkit.fluxcd.io/name: shop}}}
    expect:
      inherited: hold owned
      inherited-soon: hold owned
      argo: hold gitops-managed
      flux-soon: hold gitops-managed

  - name: a mark is its author's word, so what Helm deployed expires too
    objects:
      - {<<: *map, metadata: {<<: *old, name: helm, annotations: {janitor/ttl: 1d, meta.helm.sh/release-name: shop}, labels: {app.kubernetes.io/instance: shop}}}
      - {<<: *map, metadata: {<<: *old, name: outlives-release, annotations: {janitor/ttl: 1d, helm.sh/resource-policy: keep}}}
    expect:
      helm: act
      outlives-release: act

  - name: the distributions' namespaces are left out
    objects:
      - {<<: *map, metadata: {<<: *old, name: theirs, namespace: openshift-dns, annotations: {janitor/ttl: 1d}}}
    expect:
      theirs: skip not-selected

  - name: only the namespaces that are named are touched
    params: {namespaces: [lab]}
    objects:
      - {<<: *map, metadata: {<<: *old, name: outside, annotations: {janitor/ttl: 1d}}}
    expect:
      outside: skip not-selected

  - name: a Namespace does not expire by default
    objects:
      - {<<: *namespace, metadata: {name: preview, creationTimestamp: 2027-01-05T00:00:00Z, annotations: {janitor/ttl: 1d}}}
    expect:
      preview: skip not-selected

  - name: on request a Namespace expires, unless something in it is kept
    params: {resources: [namespaces]}
    objects:
      - {<<: *namespace, metadata: {name: preview, creationTimestamp: 2027-01-05T00:00:00Z, annotations: {janitor/ttl: 1d}}}
      - {<<: *namespace, metadata: {name: home, creationTimestamp: 2027-01-05T00:00:00Z, annotations: {janitor/ttl: 1d}}}
      - {<<: *namespace, metadata: {name: bank, creationTimestamp: 2027-01-05T00:00:00Z, annotations: {janitor/ttl: 1d}}}
      - {<<: *namespace, metadata: {name: openshift-dns, creationTimestamp: 2027-01-05T00:00:00Z, annotations: {janitor/ttl: 1d}}}
      - {<<: *lease, metadata: {<<: *old, name: in-preview, namespace: preview}}
      - {<<: *lease, metadata: {<<: *old, name: in-home, namespace: home, labels: {sexton.dev/keep: 'true'}}}
      - {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: ledger, namespace: bank, annotations: {sexton.dev/keep: 'true'}}}
    expect:
      preview: act
      home: hold holds-kept
      bank: hold holds-kept
      openshift-dns: skip not-selected
