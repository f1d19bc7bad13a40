/** Works a change into the files, and renders them before and after to see that it does that and nothing else. */
import { Refusal, refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import type { Check } from '../../api/run.js';
import type { KubeClient } from '../../kube/client.js';
import { satisfies } from '../../kube/compare.js';
import { dig, type KubeObject, keyOf, nameOf } from '../../kube/objects.js';
import { perObject } from '../../lib/memoize.js';
import type { BuildOptions } from '../../lib/tools/kustomize.js';
import { warning } from '../checks.js';
import type { Change } from './change.js';
import { copyOf, fieldsOf, fieldsOfCopy, placeIn, valueAt, withAdded, withChanged } from './fields.js';
import type { Manifests, Sight } from './manifests.js';
import { assertExact, type Expectation } from './render/compare.js';
import { Learnt, type Rendered, Renderer } from './render/renderer.js';
import { type Sync, Syncs } from './render/syncs.js';
import { marked } from './render/trace.js';
import { type Tree, Unrenderable } from './render/tree.js';

/** What pawl can tell of one object that a change needs. */
export type View = { live: KubeObject; owner: string | undefined } & (Seen | { fault: Unrenderable });
type Seen = Rendered & { sync: Sync; object: KubeObject };

export interface Edit {
  manifests: Manifests;
  /** Of the files as they were. */
  views: View[];
  warnings: Check[];
}

const learntOf = perObject((_: Manifests) => new Learnt());

export class Editor {
  private readonly renderer: Renderer;
  private readonly trees = new WeakMap<Manifests, Tree>();
  /** A template that is only planned has no marks, and goes the way of its model. */
  private readonly models = new Map<string, KubeObject>();

  constructor(
    kube: KubeClient,
    private readonly tree: Tree,
    committed: Manifests,
    options: BuildOptions = {},
  ) {
    this.renderer = new Renderer(tree, new Syncs(kube, committed.includeGraph), options, learntOf(committed));
  }

  async holds(manifests: Manifests, object: KubeObject): Promise<boolean> {
    return manifests.has(object) || 'object' in (await this.look(manifests, object, []));
  }

  /** Whether it has no document to itself, as under a chart or in a shared base, so that no field can be added. */
  async hasOnlyValuesOf(manifests: Manifests, object: KubeObject): Promise<boolean> {
    const view = await this.look(manifests, object, []);
    if ('fault' in view) return manifests.has(object) && manifests.filesOf(object).length === 0;
    return !sightOf(view).documents.some(({ file }) => manifests.isOwn(file));
  }

  /** Whether the files have the change already. */
  async has(manifests: Manifests, change: Change): Promise<boolean> {
    try {
      return (await this.apply(manifests, change)).manifests.filesChangedSince(manifests).length === 0;
    } catch (error) {
      // The files have gone their own way, so this change is not among what they hold.
      if (error instanceof Refusal) return false;
      throw error;
    }
  }

  async apply(before: Manifests, change: Change): Promise<Edit> {
    const { views, keys } = await this.lookAtAll(before, change);
    const edit = await this.edit(before, { ...change, removals: [] }, views, keys);
    for (const object of change.removals ?? []) edit.manifests = await this.without(edit.manifests, change, object);
    return edit;
  }

  /**
   * Renders what changes of different objects need, before and after all of them. It decides nothing: each is still
   * applied and compared by itself, and runs kustomize for whatever it does not find rendered from the same text.
   */
  async prepare(before: Manifests, changes: Change[]): Promise<void> {
    const copies = new Map(changes.flatMap(({ copies = [] }) => copies).map((each) => [keyOf(each.copy), each]));
    const all = {
      key: '',
      title: '',
      updates: changes.flatMap(({ updates }) => updates),
      copies: [...copies.values()],
    };
    try {
      const { views, keys } = await this.lookAtAll(before, all);
      const seen = views.filter((view) => 'object' in view);
      const after = this.treeOf(before.with(all, sightsOf(seen)));
      for (const sync of new Map(seen.map(({ sync }) => [sync.id, sync])).values())
        await this.renderer.render(after, sync, keys);
    } catch (error) {
      if (!(error instanceof Refusal)) ifUnrenderable(error);
    }
  }

  private async lookAtAll(manifests: Manifests, { updates, copies = [] }: Change) {
    const objects = [...copies.map(({ model }) => model), ...updates.map(({ live }) => live)];
    const keys = [...objects, ...copies.map(({ copy }) => copy)].map(keyOf);
    const views: View[] = [];
    for (const object of objects) views.push(await this.look(manifests, object, keys));
    for (const { model, copy } of copies) this.models.set(keyOf(copy), this.models.get(keyOf(model)) ?? model);
    return { views, keys };
  }

  private async look(manifests: Manifests, live: KubeObject, keys: string[]): Promise<View> {
    const { syncs } = this.renderer;
    const owner = await syncs.ownerOf(this.models.get(keyOf(live)) ?? live);
    try {
      const candidates = owner ? await syncs.named(owner) : manifests.filesOf(live).map((file) => syncs.ofFile(file));
      const seen = await this.renderer.find(this.treeOf(manifests), candidates, keyOf(live), keys);
      if (!seen) {
        const text = say`What pawl renders of the files does not hold ${{ object: nameOf(live) }}.`;
        throw new Unrenderable('render/absent', text, 'See that its file is among those that are applied.');
      }
      if (seen.object.sops) {
        const text = say`${{ object: nameOf(live) }} is encrypted with SOPS.`;
        throw new Unrenderable('render/encrypted', text, 'Keep it and its patches in files that are not.');
      }
      const used = new Set(sourcesOf(seen).map(({ file }) => file));
      const unused = manifests.suppliedValuesOf(live).find(({ file }) => !used.has(file));
      if (!unused) return { ...seen, live, owner };
      const text = say`git.values names ${{ file: unused.file }}, and pawl does not see how that reaches ${{ object: nameOf(live) }}.`;
      throw new Unrenderable('render/unused-values', text, 'Take the entry out, if nothing reads that file.');
    } catch (error) {
      if (error instanceof Unrenderable) return { live, owner, fault: error };
      throw error;
    }
  }

  /** First in the objects' own documents, which needs no rendering to find the place. */
  private async edit(before: Manifests, change: Change, views: View[], keys: string[]): Promise<Edit> {
    const seen = views.filter((view) => 'object' in view);
    const expected = expectationsOf(change, seen);
    const sights = sightsOf(seen);
    const attempt = async () => this.verified(before, before.with(change, sights), views, keys, expected);
    try {
      return await attempt();
    } catch (error) {
      if (!(error instanceof Refusal) || !(await this.trace(before, change, seen, sights, keys))) throw error;
      return attempt();
    }
  }

  /** Adds to the sights where each field comes from. False where it finds nothing. */
  private async trace(before: Manifests, change: Change, seen: Seen[], sights: Map<string, Sight>, keys: string[]) {
    let found = false;
    for (const update of change.updates) {
      const [key, fields] = [keyOf(update.live), fieldsOf(update)];
      const view = seen.find(({ object }) => keyOf(object) === key);
      const probe = view && (await marked(this.treeOf(before), sourcesOf(view), fields));
      if (!view || !probe) continue;
      const rendered = await this.renderer.render(probe.tree, view.sync, keys).catch(ifUnrenderable);
      const object = rendered?.objects.get(key);
      for (const field of fields) {
        const place = placeIn(object, field);
        const origin = place && probe.originOf(valueAt(object, place.path), field);
        if (origin) found = Boolean(sights.get(key)?.origins.set(field.what, origin));
      }
    }
    return found;
  }

  private async verified(
    before: Manifests,
    manifests: Manifests,
    views: View[],
    keys: string[],
    expected: Map<string, Expectation & { sync: string }>,
  ): Promise<Edit> {
    const edited = manifests.editedSince(before);
    const edit: Edit = { manifests, views: [...views], warnings: [] };
    const compared = new Set<string>();
    const compare = async (sync: Sync, carriers: string[]) => {
      compared.add(sync.id);
      const trees: [Tree, Tree] = [this.treeOf(before), this.treeOf(manifests)];
      const [was, is] = await this.renderer.both(trees, sync, keys, edited);
      const own = new Map([...expected].filter(([, each]) => each.sync === sync.id));
      // As the source of a replacement is.
      const isEditedMap = (key: string) =>
        key.startsWith('/ConfigMap/') && is.parts.some((part) => part.key === key && edited.has(part.file));
      assertExact([was.objects, is.objects], own, (key) => carriers.includes(key) || isEditedMap(key));
    };
    for (const [index, view] of edited.size > 0 ? views.entries() : []) {
      if (!('object' in view) || compared.has(view.sync.id)) continue;
      const after = await this.renderer.render(this.treeOf(manifests), view.sync, keys).catch((error) => {
        throw error instanceof Unrenderable ? breaks(view.sync, error) : error;
      });
      const text = ({ object }: { object: KubeObject }) => JSON.stringify(object);
      const changed = after.suppliers.filter((each) => !view.suppliers.map(text).includes(text(each)));
      const carriers = changed.map(({ object }) => keyOf(object));
      const isEdited = view.sources.some(({ file }) => edited.has(file));
      try {
        await compare(view.sync, carriers);
        const others = [
          ...changed.map(({ sync }) => sync),
          ...(await this.renderer.syncs.besides(view.sync, carriers, isEdited)),
        ];
        for (const sync of others) if (!compared.has(sync.id)) await compare(sync, carriers);
      } catch (error) {
        if (!(error instanceof Unrenderable)) throw error;
        edit.views[index] = { live: view.live, owner: view.owner, fault: error };
      }
      const [carrier] = changed;
      if (carrier && isEdited) {
        const text = say`${{ carrier: nameOf(carrier.object) }} is applied apart from the files that use it, so for a moment the cluster has half of a commit, and Machines may be replaced twice.`;
        edit.warnings.push(
          warning('render/two-steps', text, 'Write the value into the object, in place of the variable.'),
        );
      }
    }
    return edit;
  }

  /** An object stays where its removal would do anything else. */
  private async without(before: Manifests, change: Change, object: KubeObject): Promise<Manifests> {
    const keys = [keyOf(object)];
    const view = await this.look(before, object, keys);
    try {
      const { manifests, views } = await this.edit(
        before,
        { ...change, copies: [], updates: [], removals: [object] },
        [view],
        keys,
      );
      return 'object' in view && views[0] !== view ? before : manifests;
    } catch (error) {
      if (error instanceof Refusal) return before;
      throw error;
    }
  }

  private treeOf(manifests: Manifests): Tree {
    const tree = this.trees.get(manifests) ?? this.tree.with(manifests.files);
    this.trees.set(manifests, tree);
    return tree;
  }
}

function sourcesOf({ sources, suppliers }: Rendered) {
  return [...sources, ...suppliers.flatMap((each) => each.sources)];
}

function sightsOf(seen: (View & Seen)[]): Map<string, Sight> {
  return new Map(seen.map((view) => [keyOf(view.live), sightOf(view)]));
}

function sightOf({ object, objects, parts, secrets }: Seen): Sight {
  const own = keyOf(object);
  const named = parts.filter(({ key }) => key === own);
  // A patch or a replacement has renamed it.
  const strays = parts.filter(({ key, value }) => dig(value, 'kind') === object.kind && !objects.has(key));
  const isSure = named.length > 0 || new Set(strays.map(({ key }) => key)).size !== 1;
  return { rendered: object, objects, documents: isSure ? named : strays, origins: new Map(), secrets };
}

function expectationsOf({ updates, copies = [], removals = [] }: Change, seen: Seen[]) {
  const expected = new Map<string, Expectation & { sync: string }>();
  const expect = (source: KubeObject, target: KubeObject, change: (rendered: unknown) => unknown) => {
    const view = seen.find(({ object }) => keyOf(object) === keyOf(source));
    if (!view) return;
    const object = change(expected.get(keyOf(source))?.object ?? view.object);
    expected.set(keyOf(target), { object, sync: view.sync.id, ...(source !== target && { model: source }) });
  };
  for (const { model, copy } of copies) {
    const there = seen.map(({ objects }) => objects.get(keyOf(copy))).find(Boolean);
    expect(model, copy, (object) => {
      const made = copyOf(object, fieldsOfCopy(model, copy), () => {});
      // An earlier run may have made it from another template, and written out more of its defaults.
      return there && satisfies(copy.spec, there.spec) && satisfies(there.spec, dig(made, 'spec')) ? there : made;
    });
  }
  for (const update of updates) {
    expect(update.live, update.live, (rendered) =>
      fieldsOf(update).reduce((object, field) => {
        const place = placeIn(object, field);
        return place ? withChanged(object, place, 'Git', field.what) : withAdded(object, field, 'Git');
      }, rendered),
    );
  }
  for (const object of removals) expect(object, object, () => undefined);
  return expected;
}

function breaks({ name }: Sync, { why }: Unrenderable): Error {
  const text = say`After the edit, the files of ${{ sync: name }} would no longer render. ${why}`;
  return refusal(
    'git/breaks-rendering',
    text,
    'Take out the patch or replacement that depends on the old value or name.',
  );
}

function ifUnrenderable(error: unknown): undefined {
  if (error instanceof Unrenderable) return undefined;
  throw error;
}
