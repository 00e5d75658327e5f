apiVersion: sexton.dev/v1alpha1
kind: SextonTest
templates:
  - &run {apiVersion: tekton.dev/v1, kind: PipelineRun, status: {completionTime: 2027-01-09T00:00:00Z, conditions: [{type: Succeeded, status: "True"}]}}
  - &failed {completionTime: 2027-01-09T00:00:00Z, conditions: [{type: Succeeded, status: "False"}]}
  - &build {namespace: ci, labels: {tekton.dev/pipeline: build}}
  - &lint {namespace: ci, labels: {tekton.dev/pipeline: lint}}
  - &flow {apiVersion: argoproj.io/v1alpha1, kind: Workflow, spec: {workflowTemplateRef: {name: etl}}, status: {phase: Succeeded, finishedAt: 2027-01-09T00:00:00Z}}
  - &done {namespace: ci, labels: {workflows.argoproj.io/completed: "true"}}
given:
  at: 2027-01-10T00:00:00Z
  params: {keep: 1}
cases:
  - name: of 20 and 3 finished runs, 15 of the first go; running ones neither go nor count
    params: {keep: 5}
    objects:
      - {<<: *run, metadata: {<<: *build, name: b01}}
      - {<<: *run, metadata: {<<: *build, name: b02}}
      - {<<: *run, metadata: {<<: *build, name: b03}}
      - {<<: *run, metadata: {<<: *build, name: b04}}
      - {<<: *run, metadata: {<<: *build, name: b05}}
      - {<<: *run, metadata: {<<: *build, name: b06}}
      - {<<: *run, metadata: {<<: *build, name: b07}}
      - {<<: *run, metadata: {<<: *build, name: b08}}
      - {<<: *run, metadata: {<<: *build, name: b09}}
      - {<<: *run, metadata: {<<: *build, name: b10}}
      - {<<: *run, metadata: {<<: *build, name: b11}}
      - {<<: *run, metadata: {<<: *build, name: b12}}
      - {<<: *run, metadata: {<<: *build, name: b13}}
      - {<<: *run, metadata: {<<: *build, name: b14}}
      - {<<: *run, metadata: {<<: *build, name: b15}}
      - {<<: *run, metadata: {<<: *build, name: b16}}
      - {<<: *run, metadata: {<<: *build, name: b17}}
      - {<<: *run, metadata: {<<: *build, name: b18}}
      - {<<: *run, metadata: {<<: *build, name: b19}}
      - {<<: *run, metadata: {<<: *build, name: b20}}
      - {<<: *run, metadata: {<<: *build, name: running}, status: {conditions: [{type: Succeeded, status: Unknown}]}}
      - {<<: *run, metadata: {<<: *build, name: queued}, status: {}}
      - {<<: *run, metadata: {<<: *lint, name: l1}}
      - {<<: *run, metadata: {<<: *lint, name: l2}}
      - {<<: *run, metadata: {<<: *lint, name: l3}}
    expect: {b01: act, b02: act, b03: act, b04: act, b05: act, b06: act, b07: act, b08: act, b09: act, b10: act,
             b11: act, b12: act, b13: act, b14: act, b15: act, b16: hold newest, l1: hold newest, running: skip, queued: skip}
  - name: inline pipelines are grouped by generateName, and a run with neither stays
    objects:
      - {<<: *run, metadata: {name: pr-a, generateName: pr-, namespace: ci, labels: {tekton.dev/pipeline: pr-a}}, status: *failed}
      - {<<: *run, metadata: {name: pr-b, generateName: pr-, namespace: ci, labels: {tekton.dev/pipeline: pr-b}}}
      - {<<: *run, metadata: {name: one, namespace: ci}}
      - {<<: *run, metadata: {name: two, namespace: ci}}
    expect: {pr-a: act, pr-b: hold newest, one: hold newest, two: hold newest}
  - name: a run that only inherited the marks of a Pipeline in Git goes
    objects:
      - {<<: *run, metadata: {<<: *build, name: build-a, generateName: build-, annotations: {argocd.argoproj.io/tracking-id: ci}}}
      - {<<: *run, metadata: {<<: *build, name: build-b}}
    expect: {build-a: act}
  - name: Workflows are grouped by template
    objects:
      - {<<: *flow, metadata: {<<: *done, name: a}}
      - {<<: *flow, metadata: {name: b, namespace: ci, labels: {workflows.argoproj.io/completed: "true", workflows.argoproj.io/workflow-template: etl}}, spec: {}}
      - {<<: *flow, metadata: {<<: *done, name: other}, spec: {workflowTemplateRef: {name: train}}}
      - {<<: *flow, metadata: {name: retried, namespace: ci, labels: {workflows.argoproj.io/completed: "false"}}, status: {phase: Running}}
    expect: {a: act, b: hold newest, other: hold newest, retried: skip}
  - name: a run that has just ended, awaits its archive, is in Git or has an owner stays
    objects:
      - {<<: *flow, metadata: {<<: *done, name: fresh}, status: {phase: Failed, finishedAt: 2027-01-09T23:30:00Z}}
      - {<<: *flow, metadata: {name: archiving, namespace: ci, labels: {workflows.argoproj.io/completed: "true", workflows.argoproj.io/workflow-archiving-status: Pending}}}
      - {<<: *flow, metadata: {<<: *done, name: in-git, annotations: {argocd.argoproj.io/tracking-id: ci}}}
      - {<<: *flow, metadata: {<<: *done, name: latest}}
      - {<<: *flow, metadata: {<<: *done, name: nightly, ownerReferences: [{apiVersion: argoproj.io/v1alpha1, kind: CronWorkflow, name: etl, uid: etl}]}}
    expect: {fresh: wait, archiving: hold archive-pending, in-git: hold gitops, latest: hold newest, nightly: skip}
  - name: only the chosen namespaces are looked at
    params: {namespaces: ['cattle-*']}
    objects:
      - {<<: *run, metadata: {<<: *build, name: ours}}
      - {<<: *run, metadata: {<<: *build, name: theirs, namespace: cattle-system}}
    expect: {ours: skip not-selected, theirs: skip not-selected}
