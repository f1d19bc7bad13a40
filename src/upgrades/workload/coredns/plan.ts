/** Gives each hop its CoreDNS, and checks whatever moves the tag: that, a setting or a class. */
import { say } from '../../../api/reasons.js';
import { advice, option } from '../../../api/remedies.js';
import type { Check } from '../../../api/run.js';
import { nameOf } from '../../../kube/objects.js';
import { sameVersion } from '../../../lib/kubernetes-versions.js';
import { kubeadmsCoreDNS, type Tables } from '../../../releases/support.js';
import { about, failure, finding, unknown, warning } from '../../../run/checks.js';
import type { PlanContext } from '../../../run/operation.js';
import { installedClusterApi } from '../checks/support.js';
import { KUBEADM_CONTROL_PLANE } from '../cluster/contract.js';
import type { Group, Observed } from '../cluster/group.js';
import { topologyVersionOf } from '../cluster/topology.js';
import type { UpgradeWorkloadClusterInput as Input } from '../input.js';
import { factAt, type GroupHop, isUnknown } from '../model/facts.js';
import { CONTROL_PLANE } from '../names.js';
import { setOption } from '../options.js';
import type { Hop } from '../pinned.js';
import type { HopRequest } from '../plan/route.js';
import { askedTagOf, manages, optOutOf, readCoreDNS, readInside, TAG } from './cluster.js';
import { checkMigration, checkVendor, coreDNSOption, isBelow } from './migration.js';

const SETTING = { target: CONTROL_PLANE, path: ['bootstrap', ...TAG].join('.') };

/** The tag that runs, which is undefined where there is no CoreDNS, or why pawl could not look. */
export type Sight = { seen: string | undefined } | { why: string };

/** What the plan reads only where CoreDNS is to move. */
export interface Sources {
  tables: Tables;
  look(): Promise<Sight>;
  clusterApi(): Promise<string | undefined>;
}

/** `listed`: by the version list, which also serves clusters that it does not fit. */
interface Wish {
  text: string;
  listed: boolean;
}

export class CoreDNSPlan {
  private readonly checks: Check[] = [];
  /** By the hop's version. */
  private readonly wanted = new Map<string | undefined, Wish>();
  private readonly controlPlane: Group;
  private sight?: Promise<Sight>;

  constructor(
    private readonly observed: Pick<Observed, 'cluster' | 'groups'>,
    private readonly input: Pick<Input, 'coreDNS' | 'via'>,
    private readonly list: { version: string; coreDNS?: string | undefined }[],
    private readonly sources: Sources,
  ) {
    this.controlPlane = observed.groups[0] as Group;
  }

  static of(context: PlanContext, observed: Observed, input: Input): CoreDNSPlan {
    const { versions = [], inspect } = context.session.settings.workloads;
    return new CoreDNSPlan(observed, input, versions, {
      tables: context.session.settings.tables,
      look: () => readInside(context, observed.cluster, input.inspect ?? inspect, readCoreDNS),
      clusterApi: async () =>
        (await installedClusterApi(context.kube, 'control-plane-kubeadm')) ?? installedClusterApi(context.kube),
    });
  }

  /** Without a ClusterClass the tag is one more setting. With one, the hop's `coreDNS` is put into a variable. */
  async addTo(route: HopRequest[]): Promise<HopRequest[]> {
    const wishes = route.map((request) => this.wishFor(request, request === route.at(-1)));
    const some = wishes.find((wish) => wish && !wish.listed) ?? wishes.find(Boolean);
    if (!some || !(await this.canMove(some))) return route;
    const sight = await this.look();
    const known = [askedTagOf(this.controlPlane.object), 'seen' in sight ? sight.seen : undefined];
    let current = known.reduce((a, b) => (!a || (b && isBelow(a, b)) ? b : a));
    const last = wishes.at(-1);
    return route.map((request, index) => {
      const wish = wishes[index];
      const tag = wish && this.tagOf(wish, request.version, current);
      if (!wish || !tag) return request;
      // Nobody typed this tag, so it only says how far to go.
      const isFloor = wish.listed || wish.text === 'kubeadm';
      const overshoots = last && !last.listed && last.text !== 'kubeadm' && isBelow(last.text, tag);
      if (isFloor && ((current && isBelow(tag, current)) || overshoots)) return request;
      current = tag;
      this.wanted.set(request.version, { text: tag, listed: wish.listed });
      if (topologyVersionOf(this.observed.cluster)) return { ...request, coreDNS: tag };
      return { ...request, set: [{ ...SETTING, value: tag }, ...request.set] };
    });
  }

  /** Notes in each hop the CoreDNS that the run must then see. */
  async check(hops: Hop[], model: GroupHop[]): Promise<Check[]> {
    const { object, id } = this.controlPlane;
    let asked = askedTagOf(object);
    let reached: string | undefined;
    for (const hop of manages(object, 'coredns') ? hops : []) {
      const part = model.find((each) => each.hop === hop && each.group.id === id)?.after.bootstrap;
      const fact = part ? factAt(part, TAG) : { value: asked };
      const wish = this.wanted.get(hop.version);
      const tag = isUnknown(fact) ? asked : (fact.value as string | undefined) || undefined;
      if (wish && wish.text !== tag) this.checks.push(this.notWritten(wish, tag));
      if (tag && (tag !== asked || tag === wish?.text)) {
        this.checks.push(...(await this.checkMove(asked, tag, reached)));
        hop.coreDNS = { from: asked, to: tag };
        reached = tag;
      }
      asked = tag;
    }
    return this.checks;
  }

  private look(): Promise<Sight> {
    this.sight ??= this.sources.look();
    return this.sight;
  }

  private wishFor({ version }: HopRequest, isLast: boolean): Wish | undefined {
    const { coreDNS, via = [] } = this.input;
    const ofHop = (each: { version: string }) => sameVersion(each.version, version);
    const given = isLast ? coreDNS : (via.find(ofHop)?.coreDNS ?? (coreDNS === 'kubeadm' ? coreDNS : undefined));
    const text = given ?? this.list.find(ofHop)?.coreDNS;
    return text === undefined ? undefined : { text, listed: !given };
  }

  private async canMove({ text, listed }: Wish): Promise<boolean> {
    const { object, name } = this.controlPlane;
    const stays = (code: string, why: ReturnType<typeof say>, remedy: string) => {
      const said = say`Cluster API would not move CoreDNS: ${why}.`;
      this.checks.push(
        listed ? warning(code, said) : failure(code, said, advice`${remedy}, and leave out ${coreDNSOption(text)}.`),
      );
      return false;
    };
    const byOthers = 'Move it with the tool that installed it';
    if (object.kind !== KUBEADM_CONTROL_PLANE)
      return !listed && stays('coredns/not-kubeadm', say`${{ object: name }} is no ${KUBEADM_CONTROL_PLANE}`, byOthers);
    if (!manages(object, 'coredns'))
      return stays('coredns/opted-out', say`${{ object: name }} has the annotation ${optOutOf('coredns')}`, byOthers);
    const sight = await this.look();
    if ('why' in sight || sight.seen !== undefined) return true;
    return stays(
      'coredns/absent',
      say`the workload cluster has no Deployment kube-system/coredns with a container of that name`,
      byOthers,
    );
  }

  /** A registry has its tags either with a `v` or without. */
  private tagOf({ text }: Wish, version: string | undefined, current: string | undefined): string | undefined {
    if (text.startsWith('v')) return text;
    const kubernetes = version ?? this.controlPlane.version ?? '';
    const tag = text === 'kubeadm' ? kubeadmsCoreDNS(this.sources.tables, kubernetes) : `v${text}`;
    if (tag) return /^\d/.test(current ?? '') ? tag.slice(1) : tag;
    const said = say`pawl's table does not say which CoreDNS kubeadm ${{ version: kubernetes }} installs.`;
    const level = sameVersion(kubernetes, this.controlPlane.version) ? 'fail' : 'unknown';
    this.checks.push(
      about(
        kubernetes,
        finding(
          level,
          'coredns/kubeadm-not-in-table',
          said,
          advice`Name it: ${coreDNSOption()}. Or give it under \`tables\` in pawl's configuration.`,
        ),
      ),
    );
    return undefined;
  }

  private notWritten({ text, listed }: Wish, tag: string | undefined): Check {
    const { cluster } = this.observed;
    if (!topologyVersionOf(cluster)) {
      const said = say`A setting gives CoreDNS another tag than ${{ tag: text }}.`;
      return finding(listed ? 'warn' : 'fail', 'coredns/set-twice', said, advice`Leave it out of ${option('set')}.`);
    }
    const fixed = tag ? say`, and it gives ${{ given: tag }}` : '';
    const said = say`pawl finds no variable with which the ClusterClass of ${{ object: nameOf(cluster) }} gives CoreDNS ${{ tag: text }}${fixed}.`;
    const remedy = advice`Give the class a variable, and a patch that writes it to /spec/template/spec/kubeadmConfigSpec/${TAG.join('/')} of its control plane. Or leave out ${coreDNSOption(text)}; if an external patch reads a variable, give that with ${setOption({ path: 'VARIABLE', value: text })}.`;
    return finding(listed ? 'warn' : 'fail', 'coredns/no-variable', said, remedy);
  }

  /** The webhook starts from the tag that is asked for, and the controller from the one that runs. */
  private async checkMove(asked: string | undefined, to: string, reached: string | undefined): Promise<Check[]> {
    const sight = reached ? { seen: reached } : await this.look();
    const running = 'seen' in sight ? sight.seen : undefined;
    const starts = [...new Set([running, asked])].filter((tag) => tag !== undefined);
    if (starts.length > 0 && starts.every((tag) => tag === to)) return [];
    const clusterApi = await this.sources.clusterApi();
    const checks = (starts.length > 0 ? starts : [undefined]).flatMap((from) => checkMigration(from, to, clusterApi));
    if (
      asked &&
      asked !== to &&
      running &&
      running !== asked &&
      checks.length > 0 &&
      checkMigration(running, to, clusterApi).length === 0
    ) {
      const text = say`${{ object: this.controlPlane.name }} asks for CoreDNS ${{ asked }}, which never came, and its webhook refuses the step from there to ${{ to }}.`;
      const unset = topologyVersionOf(this.observed.cluster) ? { path: 'VARIABLE' } : SETTING;
      return [
        failure(
          'coredns/stuck-tag',
          text,
          advice`Take that tag away in a run of its own first: ${setOption({ ...unset, value: 'null' })}.`,
        ),
      ];
    }
    if (asked === to)
      checks.push(
        warning('coredns/not-moved-yet', say`CoreDNS runs ${{ running }}, though ${{ to }} is already asked for.`),
      );
    if (!asked && 'why' in sight) {
      const text = say`pawl cannot see which CoreDNS runs. If Cluster API cannot migrate it to ${{ to }}, the control plane's controller fails from then on. ${{ why: sight.why }}`;
      checks.push(
        about(
          to,
          unknown('coredns/start-unknown', text, advice`Let pawl look inside, with ${option('inspect', true)}.`),
        ),
      );
    }
    return [...checks, ...checkVendor(starts[0], to)];
  }
}
