apiVersion: sexton.dev/v1alpha1
kind: SextonTest
given:
  at: 2027-01-10T00:00:00Z
  objects:
    - &deployment
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: new, namespace: shop, annotations: {examples.sexton.dev/smoke-test: v2}}
templates:
  - &recorded {verdict: act, rule: record}
  - &tested {verdict: act, rule: test}
  - &running
    <<: *deployment
    metadata:
      name: running
      namespace: shop
      annotations: {examples.sexton.dev/smoke-test: v2, examples.sexton.dev/smoke-test-result: "v2: running"}
cases:
  - name: only a Deployment with the annotation gets a container
    objects:
      - {<<: *deployment, metadata: {name: other, namespace: shop}}
    expect:
      new: *tested
      other: skip

  - name: a running container is recorded once
    sent: {test: running}
    objects: [*running]
    expect:
      new: *recorded
      running: skip unchanged

  - name: a success is recorded once
    sent: {test: succeeded}
    objects:
      - *running
      - <<: *deployment
        metadata:
          name: done
          namespace: shop
          annotations: {examples.sexton.dev/smoke-test: v2, examples.sexton.dev/smoke-test-result: "v2: succeeded"}
    expect:
      new: *recorded
      running: *recorded
      done: skip unchanged

  - name: a failure is recorded once, and the container is not started again
    sent: {test: failed}
    objects:
      - *running
      - <<: *deployment
        metadata:
          name: done
          namespace: shop
          annotations: {examples.sexton.dev/smoke-test: v2, examples.sexton.dev/smoke-test-result: "v2: failed"}
    expect:
      new: *recorded
      running: *recorded
      done: hold container-failed

  - name: a new value starts a new container, and does not get the old result
    sent: {test: {outcome: succeeded, older: true}}
    expect:
      new: *tested
