#!/bin/sh
# Type-checks a dashboard against Grafana's Foundation SDK. Needs npm.
# Usage: dashboards/check.sh [FILE]
set -eu

dashboard=${1:-$(dirname "$0")/sexton.json}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# As a literal, so that TypeScript also refuses keys that it does not know.
cat > "$work/dashboard.mts" <<TYPESCRIPT
import type * as common from "@grafana/grafana-foundation-sdk/common";
import type * as dashboard from "@grafana/grafana-foundation-sdk/dashboard";
import type * as prometheus from "@grafana/grafana-foundation-sdk/prometheus";
import type * as stat from "@grafana/grafana-foundation-sdk/stat";
import type * as timeseries from "@grafana/grafana-foundation-sdk/timeseries";
import type * as units from "@grafana/grafana-foundation-sdk/units";

// JSON holds the values of the SDK's string enums, not their members.
type Json<T> = T extends string ? \`\${T}\` : T extends object ? { [K in keyof T]: Json<T[K]> } : T;
type With<T, Narrower> = Omit<T, keyof Narrower> & Narrower;
type Unit = (typeof units)[keyof typeof units];

// The SDK leaves these parts of a panel open, since they depend on its plugin.
type Panel<Type, Options, Custom> = With<dashboard.Panel, {
  type: Type;
  description: string;
  options: Options;
  targets: Omit<prometheus.Dataquery, "_implementsDataqueryVariant">[];
  fieldConfig: With<dashboard.FieldConfigSource, {
    defaults: With<dashboard.FieldConfig, { unit: Unit; custom?: Custom }>;
  }>;
}>;
type Panels =
  | dashboard.RowPanel
  | Panel<"stat", stat.Options, never>
  | Panel<"timeseries", timeseries.Options, common.GraphFieldConfig>;

export const checked: Json<With<dashboard.Dashboard, { panels: Panels[] }>> = $(cat "$dashboard");
TYPESCRIPT

cd "$work"
npm install --prefix . --loglevel error --no-audit --no-fund @grafana/grafana-foundation-sdk@0.0.21 typescript@5.9.3
node_modules/.bin/tsc --noEmit --strict --skipLibCheck --module nodenext dashboard.mts
echo "$dashboard matches the SDK's types"
