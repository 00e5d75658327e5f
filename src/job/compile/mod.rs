//! From a spec to a [`Job`]: every check that needs no cluster.

mod action;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::model::{Hold, Job, Keep, Lookup, Purpose, Related, Rule, Selection, digest, hash};
use super::schedule::{self, Schedule};
use super::selector::{FieldSelector, LabelSelector, is_dns_name, is_label_value};
use super::spec::{self, Span, Spec, Text};
use super::types::Site;
use super::{Action, Cascade, Error, yaml};
use crate::expr::{Allowance, Compiler, Expr, NoFacts, Scope, Syntax, Wanted};
use crate::model::resource::BUILT_IN;
use crate::model::{Document, Outline};

const MAX_CONCURRENCY: u32 = 1024;

pub struct Builder {
    compiler: Compiler,
    /// Whether the `object` of the expressions now being compiled is only metadata.
    pub metadata_only: bool,
    /// The related source whose objects they see, if not the target's.
    related: Option<usize>,
    sites: Vec<Site>,
}

/// `written` is the spec as JSON, with its params resolved.
pub fn compile(name: &str, spec: &Spec, written: &Value) -> Result<Job, Error> {
    let mut builder = Builder::new(&spec.params);
    builder.declare(spec)?;
    let target = target(&spec.target)?;
    let mut related = Vec::new();
    for (name, source) in &spec.related {
        builder.related = Some(related.len());
        related.push(builder.related(name, source)?);
    }
    builder.related = None;
    builder.metadata_only = target.metadata_only;
    let selected_namespaces = builder.selected_namespaces(&spec.target, &mut related)?;

    if spec.rules.is_empty() {
        return Err(Error::at("spec.rules", "a job needs at least one rule"));
    }
    let context = ["params", "variables", "related", "lookups", "target"].map(|key| written[key].to_string()).concat();
    let mut rules: Vec<Rule> = Vec::new();
    for (index, rule) in spec.rules.iter().enumerate() {
        let path = format!("spec.rules[{index}]");
        if rules.iter().any(|earlier| earlier.name == rule.name) {
            return Err(Error::at(path + ".name", format!("two rules are named `{}`", rule.name)));
        }
        if rule.for_.is_some() && !spec.triggers.watch {
            return Err(Error::at(
                path + ".for",
                "`for` counts only time that was watched, so it needs triggers.watch",
            ));
        }
        let fingerprint = u32::from_be_bytes(hash(&[&context, &written["rules"][index].to_string()]));
        rules.push(builder.rule(rule, &path, fingerprint, &target, &mut related)?);
    }

    let cascade = cascade(&spec.target.dependents, &rules, &target, &mut related)?;
    let library = builder.compiler.finish().map_err(|error| Error::of_expression(error, "spec.variables"))?;

    let sends_content = |action: &Action| match action {
        Action::Patch(_) => true,
        Action::CreateJob { env, .. } => !env.is_empty(),
        Action::CloudEvent { data, .. } => data.is_some(),
        // An object of which only metadata was listed is read whole for its copy.
        action => action.archives() && !target.metadata_only,
    };
    let text = written.to_string();
    let needs_bulk = ["managedFields", "last-applied"].iter().any(|name| text.contains(name))
        || rules.iter().any(|rule| sends_content(&rule.action))
        || library.walks_metadata(builder.sites.iter().map(|site| &*site.syntax));

    let concurrency = spec.limits.concurrency.map_or(64, u32::from);
    if concurrency > MAX_CONCURRENCY {
        return Err(Error::at("spec.limits.concurrency", format!("at most {MAX_CONCURRENCY}")));
    }
    let job = Job {
        name: name.to_owned(),
        description: spec.description.clone(),
        fingerprint: digest(&[&text], 16),
        // The letter keeps YAML from reading it as a number.
        revision: format!("r{}", digest(&[&context, &written["rules"].to_string()], 10)),
        approved_by_annotation: None,
        approve_above: spec.limits.approve_above,
        target,
        cascade,
        system_namespaces: spec.target.system_namespaces,
        selected_namespaces,
        schedule: schedule(&spec.triggers)?,
        on_start: spec.triggers.on_start,
        watch: spec.triggers.watch,
        related,
        lookups: spec.lookups.iter().map(|(name, written)| lookup(name, written)).collect::<Result<_, _>>()?,
        rules,
        rate: spec.limits.rate,
        concurrency: concurrency as usize,
        page_size: spec.limits.page_size.map_or(500, u32::from),
        max_actions: spec.limits.max_actions.map(u32::from),
        needs_bulk,
        dry_run: spec.dry_run,
        suspend: spec.suspend,
        library,
        sites: builder.sites,
        document: yaml::Document::default(),
    };
    let mut known = job.target.resources.iter().filter_map(|name| BUILT_IN.resolve(name).ok());
    known
        .try_for_each(|resource| job.check_target(&resource))
        .map_err(|message| Error::at("spec.target.resources", message))?;
    Ok(job)
}

/// Made before anything else, so that a bad param is told in the words of the job's author.
pub fn check_requirements(spec: &Value) -> Result<(), Error> {
    #[derive(serde::Deserialize)]
    struct Checked {
        params: serde_json::Map<String, Value>,
        require: Vec<spec::Requirement>,
        #[serde(default)]
        variables: BTreeMap<String, Text>,
    }

    // A spec of another shape is refused by the checks that follow.
    let part = |key: &str, default: Value| spec.get(key).filter(|value| !value.is_null()).cloned().unwrap_or(default);
    let parts = json!({"params": part("params", json!({})), "require": spec["require"], "variables": part("variables", json!({}))});
    let Ok(Checked { params, require, variables }) = serde_json::from_value(parts) else { return Ok(()) };
    let mut builder = Builder::new(&params);
    builder.declare_variables(&variables)?;
    let path = |index| format!("spec.require[{index}]");
    let compiled = require
        .iter()
        .enumerate()
        .map(|(index, requirement)| builder.factless(&requirement.that, &(path(index) + ".that"), Wanted::Bool));
    let compiled = compiled.collect::<Result<Vec<_>, _>>()?;
    let nothing =
        Document { json: &"{}".into(), outline: &Outline::default(), api_version: "", kind: "", metadata_only: false };
    let scope = Scope::new(&builder.compiler.into_library(), &nothing, Arc::new(NoFacts), Allowance::Full);
    for (index, (that, spec::Requirement { message, .. })) in compiled.iter().zip(&require).enumerate() {
        match scope.boolean(that) {
            Ok(true) => {}
            Ok(false) => return Err(Error::at(path(index), message)),
            Err(error) => return Err(Error::at(path(index), format!("{message} ({error})"))),
        }
    }
    Ok(())
}

impl Builder {
    fn new(params: &serde_json::Map<String, Value>) -> Self {
        Self { compiler: Compiler::new(params), metadata_only: false, related: None, sites: Vec::new() }
    }

    pub fn expression(&mut self, text: &Text, path: &str, wanted: Wanted) -> Result<Expr, Error> {
        let syntax = Syntax::parse(&text.0).map_err(|message| Error::at(path, message))?;
        let expr = self.compiler.compile(&syntax).map_err(|error| Error::of_expression(error, path))?;
        self.sites.push(Site { path: path.to_owned(), syntax, related: self.related, wanted });
        if self.metadata_only && expr.reads_content {
            return Err(Error::at(path, "this reads more than metadata, but metadataOnly is set"));
        }
        Ok(expr)
    }

    pub fn optional(&mut self, text: &Option<Text>, path: &str, wanted: Wanted) -> Result<Option<Expr>, Error> {
        text.as_ref().map(|text| self.expression(text, path, wanted)).transpose()
    }

    pub fn each(
        &mut self,
        texts: &BTreeMap<String, Text>,
        path: &str,
        wanted: Wanted,
    ) -> Result<Vec<(String, Expr)>, Error> {
        texts
            .iter()
            .map(|(key, text)| Ok((key.clone(), self.expression(text, &format!("{path}.{key}"), wanted)?)))
            .collect()
    }

    fn factless(&mut self, text: &Text, path: &str, wanted: Wanted) -> Result<Expr, Error> {
        match self.expression(text, path, wanted)? {
            expr if expr.reads_facts => {
                Err(Error::at(path, "this expression cannot read `related` or `lookups`; a hold under `unless` can"))
            }
            expr => Ok(expr),
        }
    }

    fn declare_variables(&mut self, variables: &BTreeMap<String, Text>) -> Result<(), Error> {
        for (key, text) in variables {
            self.compiler
                .declare_variable(key, &text.0)
                .map_err(|message| Error::at(format!("spec.variables.{key}"), message))?;
        }
        Ok(())
    }

    fn declare(&mut self, spec: &Spec) -> Result<(), Error> {
        self.declare_variables(&spec.variables)?;
        for (index, requirement) in spec.require.iter().enumerate() {
            self.factless(&requirement.that, &format!("spec.require[{index}].that"), Wanted::Bool)?;
        }
        for (index, (name, source)) in spec.related.iter().enumerate() {
            let arguments = usize::from(source.by_namespace) + usize::from(source.key.is_some());
            self.compiler
                .declare_related(name, index, arguments)
                .map_err(|message| Error::at(format!("spec.related.{name}"), message))?;
        }
        for (index, (name, lookup)) in spec.lookups.iter().enumerate() {
            let path = format!("spec.lookups.{name}");
            let query = self
                .each(&lookup.query, &format!("{path}.query"), Wanted::Text)?
                .into_iter()
                .map(|(_, value)| value)
                .collect();
            self.compiler.declare_lookup(name, index, query).map_err(|message| Error::at(path, message))?;
        }
        Ok(())
    }

    fn related(&mut self, name: &str, source: &spec::Related) -> Result<Related, Error> {
        let path = format!("spec.related.{name}");
        self.metadata_only = source.metadata_only;
        let mut part = |text: &Option<Text>, key, wanted| {
            text.as_ref().map(|text| self.factless(text, &format!("{path}.{key}"), wanted)).transpose()
        };
        Ok(Related {
            name: name.to_owned(),
            purpose: Purpose::Declared,
            when: part(&source.when, "when", Wanted::Bool)?,
            by_namespace: source.by_namespace,
            key: part(&source.key, "key", Wanted::Texts)?,
            value: part(&source.value, "value", Wanted::Json)?,
            order: None,
            one_way: source.one_way,
            selection: Selection {
                optional: source.optional,
                metadata_only: source.metadata_only,
                ..selection(
                    &path,
                    &source.resources,
                    &source.namespaces,
                    &source.label_selector,
                    &source.field_selector,
                )?
            },
        })
    }

    /// A namespace selector is a related source like any other, so it is watched and re-read alike.
    fn selected_namespaces(
        &mut self,
        target: &spec::Target,
        related: &mut Vec<Related>,
    ) -> Result<Option<usize>, Error> {
        let Some(selector) = &target.namespace_selector else {
            return Ok(None);
        };
        let path = "spec.target.namespaceSelector";
        selector.check().map_err(|message| Error::at(path, message))?;
        let (resources, labels) = (vec!["namespaces".into()], Some(selector.clone()));
        let selection = Selection { resources, labels, metadata_only: true, ..Selection::default() };
        let key = Some(self.expression(&Text("object.metadata.name".into()), path, Wanted::Text)?);
        related.push(Related { key, ..Related::new("namespaceSelector", Purpose::Implied, selection) });
        Ok(Some(related.len() - 1))
    }

    fn rule(
        &mut self,
        rule: &spec::Rule,
        path: &str,
        fingerprint: u32,
        target: &Selection,
        related: &mut Vec<Related>,
    ) -> Result<Rule, Error> {
        let at = |key: &str| format!("{path}.{key}");
        if rule.name.is_empty() || !is_label_value(&rule.name) {
            return Err(Error::at(
                at("name"),
                "a rule's name is up to 63 letters, digits and inner dashes, dots or underscores",
            ));
        }
        let mut unless = Vec::new();
        for (index, hold) in rule.unless.iter().enumerate() {
            let at = |key| at(&format!("unless[{index}].{key}"));
            unless.push(Hold {
                reason: check_reason(&hold.reason, &at("reason"))?,
                when: self.expression(&hold.when, &at("when"), Wanted::Bool)?,
                until: self.optional(&hold.until, &at("until"), Wanted::Time)?,
            });
        }
        let when = if rule.keep.is_some() {
            self.factless(&rule.when, &at("when"), Wanted::Bool)?
        } else {
            self.expression(&rule.when, &at("when"), Wanted::Bool)?
        };
        let mut keep = None;
        if let Some(written) = &rule.keep {
            let or = |text: &Option<Text>, default: &str| text.clone().unwrap_or_else(|| Text(default.into()));
            keep = Some(Keep { newest: written.newest.get() as usize, source: related.len() });
            related.push(Related {
                when: Some(when.clone()),
                by_namespace: true,
                key: Some(self.factless(&or(&written.group_by, "''"), &at("keep.groupBy"), Wanted::Any)?),
                order: Some(self.factless(
                    &or(&written.order_by, "timestamp(object.metadata.creationTimestamp)"),
                    &at("keep.orderBy"),
                    Wanted::Rank,
                )?),
                ..Related::new(&format!("{}.keep", rule.name), Purpose::Implied, target.clone())
            });
        }
        let action = action::compile(self, rule, path)?;
        if rule.max_actions.is_some() && matches!(action, Action::Report { .. }) {
            return Err(Error::at(at("maxActions"), "a report changes nothing, so it has no cap"));
        }
        let due = self.optional(&rule.due, &at("due"), Wanted::Time)?;
        Ok(Rule {
            name: rule.name.clone(),
            fingerprint,
            when,
            due,
            for_: rule.for_.map(Span::delta),
            unless,
            keep,
            action,
            cap: rule.max_actions,
        })
    }
}

fn cascade(named: &[String], rules: &[Rule], target: &Selection, related: &mut Vec<Related>) -> Result<Cascade, Error> {
    let path = "spec.target.dependents";
    if !named.is_empty() && !rules.iter().any(|rule| rule.action.removes_the_object()) {
        return Err(Error::at(path, "dependents are searched before a delete, and no rule deletes"));
    }
    check_resource_names(named).map_err(|message| Error::at(path, message))?;
    Ok(Cascade::new(rules, target, named, related))
}

fn check_resource_names(names: &[String]) -> Result<(), String> {
    match names.iter().find(|name| !is_dns_name(name.to_ascii_lowercase().trim_end_matches('.'))) {
        Some(name) => Err(format!("'{name}' is not a resource's name, such as pods or jobs.batch")),
        None => Ok(()),
    }
}

pub fn check_reason(reason: &str, path: &str) -> Result<Arc<str>, Error> {
    let valid = !reason.trim().is_empty() && reason.len() <= 200 && !reason.contains(char::is_control);
    valid.then(|| reason.into()).ok_or_else(|| Error::at(path, "a reason is one line of up to 200 characters"))
}

pub fn url(text: &str, path: &str) -> Result<http::Uri, Error> {
    let plain = |url: &http::Uri| {
        matches!(url.scheme_str(), Some("http" | "https"))
            && url.authority().is_some_and(|authority| !authority.as_str().contains('@'))
    };
    text.parse()
        .ok()
        .filter(plain)
        .ok_or_else(|| Error::at(path, "expected an http:// or https:// URL without a user name"))
}

fn target(target: &spec::Target) -> Result<Selection, Error> {
    Ok(Selection {
        optional: target.optional,
        exclude_namespaces: patterns(&target.exclude_namespaces, "spec.target.excludeNamespaces")?,
        metadata_only: target.metadata_only,
        ..selection(
            "spec.target",
            &target.resources,
            &target.namespaces,
            &target.label_selector,
            &target.field_selector,
        )?
    })
}

fn selection(
    path: &str,
    resources: &[String],
    namespaces: &Option<Vec<Text>>,
    labels: &Option<LabelSelector>,
    fields: &Option<String>,
) -> Result<Selection, Error> {
    let wrong = |key: &str, message: String| Error::at(format!("{path}.{key}"), message);
    if resources.is_empty() {
        return Err(wrong("resources", "name at least one resource".into()));
    }
    check_resource_names(resources).map_err(|message| wrong("resources", message))?;
    if namespaces.as_ref().is_some_and(Vec::is_empty) {
        return Err(wrong("namespaces", "the list is empty; for all namespaces, write ['*'] or leave it out".into()));
    }
    let mut namespaces = patterns(namespaces.as_deref().unwrap_or_default(), &format!("{path}.namespaces"))?;
    if namespaces == ["*"] {
        namespaces.clear();
    }
    labels.iter().try_for_each(LabelSelector::check).map_err(|message| wrong("labelSelector", message))?;
    let fields =
        fields.as_deref().map(FieldSelector::parse).transpose().map_err(|message| wrong("fieldSelector", message))?;
    Ok(Selection { resources: resources.to_vec(), namespaces, labels: labels.clone(), fields, ..Selection::default() })
}

fn patterns(written: &[Text], path: &str) -> Result<Vec<String>, Error> {
    let mut patterns: Vec<_> = written.iter().map(|pattern| pattern.0.clone()).collect();
    if let Some(pattern) =
        patterns.iter().find(|pattern| pattern.contains('.') || !is_dns_name(&pattern.replace('*', "a")))
    {
        return Err(Error::at(path, format!("'{pattern}' is not a namespace's name, or a pattern such as team-*")));
    }
    patterns.sort();
    patterns.dedup();
    Ok(patterns)
}

fn schedule(triggers: &spec::Triggers) -> Result<Option<Schedule>, Error> {
    let zone = schedule::zone(triggers.time_zone.as_deref().unwrap_or("UTC"))
        .map_err(|message| Error::at("spec.triggers.timeZone", message))?;
    match &triggers.schedule {
        Some(text) => Schedule::parse(text, zone, triggers.starting_deadline.map(Span::delta))
            .map(Some)
            .map_err(|message| Error::at("spec.triggers.schedule", message)),
        None if triggers.time_zone.is_some() || triggers.starting_deadline.is_some() => {
            Err(Error::at("spec.triggers", "timeZone and startingDeadline need a schedule"))
        }
        None => Ok(None),
    }
}

fn lookup(name: &str, written: &spec::Lookup) -> Result<Lookup, Error> {
    Ok(Lookup {
        name: name.to_owned(),
        url: (!written.url.is_empty()).then(|| url(&written.url, &format!("spec.lookups.{name}.url"))).transpose()?,
        query: written.query.keys().cloned().collect(),
        timeout: written.timeout.unwrap_or(Span::seconds(5)).0,
        refresh: written.refresh.unwrap_or(Span::seconds(60)).0,
        concurrency: written.concurrency.map_or(4, u32::from).min(MAX_CONCURRENCY) as usize,
        max_bytes: written.max_bytes.map_or(65_536, u32::from) as usize,
    })
}
