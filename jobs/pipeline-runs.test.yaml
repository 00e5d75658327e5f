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
    expect: {pr-a: act, pr-b: hold newest-success, one: hold newest-success, two: hold newest-success}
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
    expect: {a: act, b: hold newest-success, other: hold newest-success, retried: skip}
  - name: a run that has just ended, awaits its archive, is in Git or has an owner stays
    objects:
      - {<<: *flow, metadata: {<<: *done, name: fresh}, status: {phase: Failed, finishedAt: 2027-01-09T23:30:00Z}}
      - {<<: *flow, metadata: {name: archiving, namespace: ci, labels: {workflows.argoproj.io/completed: "true", workflows.argoproj.io/workflow-archiving-status: Pending}}}
      - {<<: *flow, metadata: {<<: *done, name: in-git, annotations: {argocd.argoproj.io/tracking-id: ci}}}
      - {<<: *flow, metadata: {<<: *done, name: latest}}
      - {<<: *flow, metadata: {<<: *done, name: nightly, ownerReferences: [{apiVersion: argoproj.io/v1alpha1, kind: CronWorkflow, name: etl, uid: etl}]}}
    expect: {fresh: wait, archiving: hold archive-pending, in-git: hold gitops, latest: hold newest-success, nightly: skip}
  - name: only the chosen namespaces are looked at
    params: {namespaces: ['cattle-*']}
    objects:
      - {<<: *run, metadata: {<<: *build, name: ours}}
      - {<<: *run, metadata: {<<: *build, name: theirs, namespace: cattle-system}}
    expect: {ours: skip not-selected, theirs: skip not-selected}
  - name: failures never push out the newest success, and it takes no place of theirs
    objects:
      - {<<: *run, metadata: {<<: *build, name: z-older-success, creationTimestamp: 2027-01-01T00:00:00Z}}
      - {<<: *run, metadata: {<<: *build, name: success, creationTimestamp: 2027-01-02T00:00:00Z}}
      - {<<: *run, metadata: {<<: *build, name: older-failure, creationTimestamp: 2027-01-03T00:00:00Z}, status: *failed}
      - {<<: *run, metadata: {<<: *build, name: failure, creationTimestamp: 2027-01-04T00:00:00Z}, status: *failed}
      - {<<: *flow, metadata: {<<: *done, name: a-success}}
      - {<<: *flow, metadata: {<<: *done, name: b-error}, status: {phase: Error, finishedAt: 2027-01-09T00:00:00Z}}
    expect: {z-older-success: act, success: hold newest-success, older-failure: act, failure: hold newest,
             a-success: hold newest-success, b-error: hold newest}
  - name: a later success replaces it only if it is of the same pipeline, and is there to stay
    objects:
      - {<<: *run, metadata: {<<: *build, name: a-success}}
      - {<<: *run, metadata: {<<: *build, name: b-failure}, status: *failed}
      - {<<: *run, metadata: {<<: *build, name: going, deletionTimestamp: 2027-01-09T00:00:00Z}}
      - {<<: *run, metadata: {<<: *build, name: owned, ownerReferences: [{kind: PipelineRun, name: parent}]}}
      - {<<: *run, metadata: {<<: *build, name: elsewhere, namespace: lab}}
      - {<<: *run, metadata: {<<: *lint, name: other-pipeline}}
      - {<<: *flow, metadata: {<<: *done, name: other-tool}, spec: {workflowTemplateRef: {name: build}}}
    expect: {a-success: hold newest-success}
  - name: a Workflow with a TTL of its own, or of its template, is left to Argo
    objects:
      - {<<: *flow, metadata: {<<: *done, name: a-own}, spec: {workflowTemplateRef: {name: etl}, ttlStrategy: {secondsAfterFailure: 604800}}}
      - {<<: *flow, metadata: {<<: *done, name: b-template},
         status: {finishedAt: 2027-01-09T00:00:00Z, storedWorkflowTemplateSpec: {ttlStrategy: {secondsAfterCompletion: 604800}}}}
      - {<<: *flow, metadata: {<<: *done, name: latest}}
    expect: {a-own: hold own-ttl, b-template: hold own-ttl}
  - name: a Workflow stays if its artifacts would go with it
    objects:
      - {<<: *flow, metadata: {<<: *done, name: a-all}, spec: {workflowTemplateRef: {name: etl}, artifactGC: &onDeletion {strategy: OnWorkflowDeletion}}}
      - {<<: *flow, metadata: {<<: *done, name: b-one}, spec: {workflowTemplateRef: {name: etl}, templates: [{name: a}, {outputs: {artifacts: [{artifactGC: *onDeletion}]}}]}}
      - {<<: *flow, metadata: {<<: *done, name: c-template}, status: {finishedAt: 2027-01-09T00:00:00Z, storedWorkflowTemplateSpec: {artifactGC: *onDeletion}}}
      - {<<: *flow, metadata: {<<: *done, name: d-finalizer, finalizers: [workflows.argoproj.io/artifact-gc]}}
      - {<<: *flow, metadata: {<<: *done, name: e-already-gone}, spec: {workflowTemplateRef: {name: etl}, artifactGC: {strategy: OnWorkflowCompletion}}}
      - {<<: *flow, metadata: {<<: *done, name: latest}}
    expect: {a-all: hold artifacts, b-one: hold artifacts, c-template: hold artifacts, d-finalizer: hold artifacts, e-already-gone: act}
  - name: a tracking id that names another object was inherited, and so were Argo CD's labels
    objects:
      - {<<: *run, metadata: {<<: *build, name: a-inherited, annotations: &pipelines {argocd.argoproj.io/tracking-id: 'ci:tekton.dev/Pipeline:ci/build'}}}
      - {<<: *run, metadata: {<<: *build, name: b-labelled, annotations: *pipelines,
                              labels: {tekton.dev/pipeline: build, app.kubernetes.io/instance: ci, argocd.argoproj.io/instance: ci}}}
      - {<<: *run, metadata: {<<: *build, name: build, annotations: *pipelines}}
      - {<<: *run, metadata: {<<: *build, name: c-own, annotations: {argocd.argoproj.io/tracking-id: 'ci:tekton.dev/PipelineRun:ci/c-own'}}}
      - {<<: *run, metadata: {<<: *build, name: d-flux, annotations: *pipelines, labels: {tekton.dev/pipeline: build, kustomize.toolkit.fluxcd.io/name: ci}}}
      - {<<: *run, metadata: {<<: *build, name: e-helm, annotations: {<<: *pipelines, meta.helm.sh/release-name: ci}}}
      - {<<: *run, metadata: {<<: *build, name: latest}}
    expect: {a-inherited: act, b-labelled: act, build: act, c-own: hold gitops, d-flux: hold gitops, e-helm: hold deployed}
  - name: a run that the next deploy would start again stays, and so does one that is marked against deletion
    objects:
      - {<<: *run, metadata: {<<: *build, name: a-helm, annotations: {meta.helm.sh/release-name: ci}}}
      - {<<: *run, metadata: {<<: *build, name: b-inherited, generateName: b-, annotations: {meta.helm.sh/release-name: ci}}}
      - {<<: *run, metadata: {<<: *build, name: c-marked, annotations: {argocd.argoproj.io/sync-options: Prune=false}}}
      - {<<: *run, metadata: {<<: *build, name: latest}}
    expect: {a-helm: hold deployed, b-inherited: act, c-marked: hold never-delete}
