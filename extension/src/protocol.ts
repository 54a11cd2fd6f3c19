// Generated from engine/protocol by its tests. Do not edit.

export type JsonRpc = "2.0";

export type Request = { jsonrpc: JsonRpc, id: number, } & ({ "method": "open", "params": OpenParams } | { "method": "execute", "params": ExecuteParams } | { "method": "complete", "params": CompleteParams } | { "method": "openSource", "params": OpenSourceParams } | { "method": "debug", "params": DebugParams } | { "method": "errand", "params": DebugParams } | { "method": "report", "params": StudyParams } | { "method": "parallelStacks", "params": StudyParams } | { "method": "tool", "params": ToolParams } | { "method": "resolve", "params": ResolveParams } | { "method": "findMemory", "params": FindMemoryParams } | { "method": "memory", "params": MemoryParams } | { "method": "code", "params": Viewport } | { "method": "modules" });

export type Call = { "method": "open", "params": OpenParams } | { "method": "execute", "params": ExecuteParams } | { "method": "complete", "params": CompleteParams } | { "method": "openSource", "params": OpenSourceParams } | { "method": "debug", "params": DebugParams } | { "method": "errand", "params": DebugParams } | { "method": "report", "params": StudyParams } | { "method": "parallelStacks", "params": StudyParams } | { "method": "tool", "params": ToolParams } | { "method": "resolve", "params": ResolveParams } | { "method": "findMemory", "params": FindMemoryParams } | { "method": "memory", "params": MemoryParams } | { "method": "code", "params": Viewport } | { "method": "modules" };

export type OpenParams = { 
/**
 * The dump. With a connection, only the file beside which symbols are sought.
 */
path: string, 
/**
 * Only a sidecar can make one. The answer comes at the target's first stop.
 */
connection?: Connection, symbolPath: string, imagePath: string, sourcePath?: string, symbols: SymbolSettings, 
/**
 * Whether output shows source lines.
 */
lines: boolean, 
/**
 * Searched for source files, at any depth.
 */
workspaceFolders?: Array<string>, 
/**
 * The last checkpoint of an engine that died. Its paths replace those above.
 */
restore: Checkpoint | null, 
/**
 * The last revision of an engine that died, to count on from.
 */
revision?: number, 
/**
 * Symbol and image files that must not be opened.
 */
setAside: Array<string>, };

export type SymbolSettings = { 
/**
 * Asked after the symbol path, in order.
 */
servers: Array<string>, 
/**
 * A JSON list of profiles, or nothing.
 */
authentication: string, 
/**
 * Empty for the user's default.
 */
cacheFolder: string, 
/**
 * Whether Microsoft's server is asked last. Without an answer it is, unless there is a symbol path.
 */
microsoftServer: boolean | null, offline: boolean, 
/**
 * Whether only `.reload` and `ld` may download.
 */
manual: boolean, };

export type ExecuteParams = { 
/**
 * An empty line repeats the one before.
 */
line: string, 
/**
 * With `false`, the command uses only the symbols that are already on this machine.
 */
download?: boolean, };

/**
 * Each yields its text as data and then ends, or fails. Only `get` yields a head first.
 */
export type Task = { "kind": "get", url: string, headers: Array<[string, string]>, } | { "kind": "token", endpoint: string, variable: string | null, } | { "kind": "azureCli", arguments: Array<string>, };

export type Response = { jsonrpc: JsonRpc, id: number, } & ({ "result": Answer } | { "error": Failure });

export type Answer = Opened | Executed | Completions | SourceOpened | Debugged | Studied<Reported> | Studied<ParallelStacks> | ToolResult | Resolved | Rows | ModuleList;

/**
 * The result of each method.
 */
export type Results = { open: Opened, execute: Executed, complete: Completions, openSource: SourceOpened, debug: Debugged, errand: Debugged, report: Studied<Reported>, parallelStacks: Studied<ParallelStacks>, tool: ToolResult, resolve: Resolved, findMemory: Resolved, memory: Rows, code: Rows, modules: ModuleList, };

export type Opened = { summary: Summary, state: State, };

/**
 * A command's own errors are lines of its output, not a failure.
 */
export type Executed = { state: State, cancelled: boolean, };

export type State = { prompt: string, 
/**
 * Rises each time the target stops. What was read at an earlier stop is stale.
 */
stop: number, 
/**
 * Rises whenever memory, registers, symbols or the selected thread or frame may have changed.
 */
revision: number, checkpoint: Checkpoint, canRun: boolean, 
/**
 * How the target has ended, if it has, fit to show to the user.
 */
ending: string | null, 
/**
 * Only when the session has just taken up another process, as after `.restart`.
 */
summary?: Summary, };

/**
 * Enough of a session to carry on in a new one, if the engine dies.
 */
export type Checkpoint = { thread: number, frame: number, exceptionContext: boolean, 
/**
 * Whether the 32-bit side of a WoW64 process is shown.
 */
guest: boolean, trustLevel?: number, lines: boolean, symbolPath: string, imagePath: string, sourcePath: Array<string>, };

export type Summary = { kind: string, process: string | null, processId: number | null, architecture: string, system: string, capturedAt: string | null, moduleCount: number, threadCount: number, exception: ExceptionSummary | null, 
/**
 * Its threads are then processors, and its modules drivers.
 */
isKernel?: boolean, 
/**
 * Only a kernel that has crashed has one. `exception` describes it too.
 */
bugCheck?: BugCheckSummary, 
/**
 * What is damaged or missing.
 */
problems: Array<string>, };

export type ExceptionSummary = { 
/**
 * Eight hexadecimal digits.
 */
code: string, name: string, 
/**
 * In plain words.
 */
description: string, 
/**
 * Its number in `~`.
 */
thread: number | null, };

export type Failure = { code: number, 
/**
 * The cause and a next step, fit to show to the user.
 */
message: string, };

export type BugCheckSummary = { 
/**
 * Eight hexadecimal digits.
 */
code: string, arguments: Array<BugCheckArgument>, };

export type BugCheckArgument = { value: string, meaning: string | null, };

export type Notification = { jsonrpc: JsonRpc, } & ({ "method": "output", "params": { lines: Array<Line>, } } | { "method": "progress", "params": { message: string, } } | { "method": "action", "params": Action } | { "method": "source", "params": { path: string, line: number, text: string, } } | { "method": "running", "params": { isRunning: boolean, } } | { "method": "debug", "params": Debugged } | { "method": "stopped", "params": State });

export type Action = { "kind": "clear" } | { "kind": "quit" } | { "kind": "openSource", path: string, line: number, };

/**
 * A line holds no control character but the tab, so text from a dump cannot forge lines or drive a terminal.
 */
export type Line = { kind: LineKind, spans: Array<Span>, };

export type LineKind = "text" | "echo" | "notice" | "error";

export type Span = { text: string, link?: Link, };

export type Link = { "kind": "command", command: string, } | { "kind": "source", path: string, line: number, };

/**
 * Neither downloads nor changes the session. Offsets, here and in the answer, count UTF-16 code units.
 */
export type CompleteParams = { line: string, cursor: number, };

export type Completions = { 
/**
 * What an item replaces. It ends at the cursor.
 */
range: { start: number, end: number, }, items: Array<Completion>, 
/**
 * Whether more would fit than are listed.
 */
isPartial: boolean, };

export type Completion = { text: string, kind: CompletionKind, detail: string, };

export type CompletionKind = "command" | "switch" | "module" | "symbol" | "register" | "alias";

export type Hover = { range: { start: number, end: number, }, 
/**
 * Made of the table's words only.
 */
markdown: string, };

export type Diagnostic = { range: { start: number, end: number, }, message: string, };

/**
 * Follows a source link. If its file is found, an action says where.
 */
export type OpenSourceParams = { path: string, line: number, 
/**
 * As for `execute`.
 */
download?: boolean, };

export type SourceOpened = { 
/**
 * Why there was no file to open, fit to show to the user.
 */
problem: string | null, state: State, };

/**
 * Carries a request of the Debug Adapter Protocol. What it prints comes as `output` notifications.
 */
export type DebugParams = { request: { seq: number, command: string, arguments?: unknown }, 
/**
 * As for `execute`.
 */
download?: boolean, };

export type Debugged = { 
/**
 * The response and then any events, each without its `seq`. If the request ran the target, those from before
 * the run have come in a notification.
 */
messages: Array<{ type: string, event?: string, body?: unknown }>, 
/**
 * Only after a request that may have changed the session.
 */
state?: State, };

/**
 * `0x` and hexadecimal digits, because JavaScript's numbers do not have 64 bits.
 */
export type Address = string;

export type ResolveParams = { expression: string, };

export type Resolved = { "address": Address } | { "problem": string };

/**
 * Asks for the nearest start of a run of readable memory, other than `from` itself.
 */
export type FindMemoryParams = { from: Address, direction: Direction, };

export type Direction = "next" | "previous";

export type MemoryParams = { viewport: Viewport, format: MemoryFormat, };

export type MemoryFormat = "bytes" | "words" | "dwords" | "qwords" | "pointers" | "signed" | "unsigned" | "floats" | "doubles" | "bits" | "ascii" | "utf16";

/**
 * Up to 512 rows, the first of which is `skip` rows after the origin, or before it.
 */
export type Viewport = { origin: Origin, skip: number, count: number, 
/**
 * Halves the rows of memory, and leaves out the bytes of instructions.
 */
isNarrow: boolean, };

/**
 * An address, or a position on the scrollbar from 0 to 1.
 */
export type Origin = Address | number;

export type Rows = { 
/**
 * Fewer than were asked for at the end of the address space.
 */
rows: Array<Row>, 
/**
 * Of the first row on the scrollbar, from 0 to 1.
 */
position: number, 
/**
 * What the first row is in, such as a function or a thread's stack.
 */
place: string, 
/**
 * Whether none of the rows has a byte that can be read.
 */
isHole: boolean, };

export type Row = { address: Address, 
/**
 * The address as commands print it.
 */
label: string, 
/**
 * The function that starts here.
 */
heading: string | null, cells: Array<Cell>, 
/**
 * Whether the selected frame is at this instruction.
 */
isCurrent: boolean, isEdited: boolean, };

/**
 * A row's cells follow each other with no space but their own.
 */
export type Cell = { text: string, mark?: CellMark, link?: Destination, };

export type CellMark = "hole" | "edited" | "note";

export type Destination = { address: Address, isCode: boolean, };

export type ModuleList = { 
/**
 * The program, and then the rest by name.
 */
modules: Array<ModuleRow>, };

export type ModuleRow = { name: string, base: Address, 
/**
 * Its first address and its end, as `lm` prints them.
 */
range: string, path: string, version: string | null, symbols: SymbolStatus, symbolFile: string | null, detailsCommand: string, 
/**
 * Absent once it has a symbol file.
 */
loadCommand: string | null, };

export type SymbolStatus = "deferred" | "missing" | "exports" | "public" | "private" | "breakpad" | "mismatched";

/**
 * For a request that may load symbols, but leaves the user's thread and frame alone.
 */
export type StudyParams = { 
/**
 * As for `execute`.
 */
download?: boolean, };

export type Studied<T> = { "found": T } | { "problem": string };

export type Reported = { report: Report, 
/**
 * For a bug report.
 */
markdown: string, };

export type Report = { 
/**
 * The same for every dump of one failure.
 */
bucket: string, 
/**
 * The kind of failure: `NULL_POINTER_READ`.
 */
cause: string, 
/**
 * What happened, in a sentence.
 */
headline: string, 
/**
 * Where it happened, in a sentence that holds no path.
 */
place: string | null, evidence: Array<Evidence>, 
/**
 * Sentences on what the dump or the symbols lack.
 */
missing: Array<string>, nextSteps: Array<NextStep>, 
/**
 * The one that explains the failure, which may lie under the one that the dump was taken for.
 */
exception: ReportException | null, 
/**
 * Its number in `~`.
 */
thread: number | null, blamedFrame: ReportFrame | null, 
/**
 * The innermost line of the program's own source.
 */
source: ReportSource | null, 
/**
 * Innermost first.
 */
stack: Array<ReportFrame>, 
/**
 * What the program gave its crash reporter. It is text from the process's memory.
 */
annotations: Array<ReportAnnotation>, summary: Summary, };

export type Evidence = { text: string, 
/**
 * Text from the process's memory, which `text` leads up to.
 */
quote: string | null, };

export type NextStep = { command: string, purpose: string, };

export type ReportException = { 
/**
 * Eight hexadecimal digits.
 */
code: string, name: string, address: string, 
/**
 * What an access violation tried to use.
 */
accessedAddress: string | null, parameters: Array<string>, };

export type ReportFrame = { 
/**
 * `module!function+0x12`
 */
site: string, address: string, module: string | null, function: string | null, source: ReportSource | null, isGuessed: boolean, };

export type ReportAnnotation = { 
/**
 * The file name of its module, unless it is the process's.
 */
module: string | null, key: string, value: string, };

export type ReportSource = { 
/**
 * As on the build machine.
 */
path: string, line: number, };

export type ParallelStacks = { 
/**
 * By their numbers in `~`.
 */
threads: Array<StackThread>, 
/**
 * Each comes after its parent, and siblings are in the order to show.
 */
boxes: Array<StackBox>, crashedThread: number | null, currentThread: number, 
/**
 * Of the current frame, unless its thread is in another context than the one shown.
 */
currentHeight: number | null, };

export type StackThread = { id: number, name: string | null, 
/**
 * A frame's number is this, less one, less its height.
 */
frameCount: number, 
/**
 * Whether its outermost frames lie past the limit.
 */
isCut: boolean, 
/**
 * Makes it the current thread, in the context that is shown.
 */
selectCommand: string, };

export type StackBox = { 
/**
 * The index of the box with the callers.
 */
parent: number | null, threads: Array<number>, 
/**
 * Those of them that go no further.
 */
endingThreads: Array<number>, 
/**
 * Innermost first. There are none for threads whose registers were not captured.
 */
rows: Array<StackRow>, };

export type StackRow = { "kind": "frame", site: string, height: number, 
/**
 * If all the box's threads are at the same line.
 */
source: ReportSource | null, isInline: boolean, isGuessed: boolean, } | { "kind": "gap", count: number, cycle: number | null, };

/**
 * Calls one of the seven bounded tools. It sends no output, and leaves the session as it was.
 */
export type ToolParams = { name: string, arguments: unknown, };

/**
 * A failure is a result too, since the model can act on it.
 */
export type ToolResult = { text: string, structured?: unknown, isError: boolean, };

/**
 * How to reach a target that needs more than a file to read. Paths are those of the engine's machine.
 */
export type Connection = { "kind": "launch" } & Launch | { "kind": "attach", processId: number, } | { "kind": "gdb", 
/**
 * `HOST:PORT`, or the path of a Unix socket.
 */
address: string, 
/**
 * The ELF file of what it runs. Only a stub that does not name its program needs it.
 */
program?: string, } | { "kind": "kernel", connection: KernelConnection, } | { "kind": "kernelProfile", profile: string, } | { "kind": "dbgengKernel", 
/**
 * Without one, it is the kernel of the engine's own machine.
 */
connection?: KernelConnection, folder?: string, } | { "kind": "secureKernel" } & SecureConnection | { "kind": "dbgeng", path: string, 
/**
 * The folder that holds `dbgeng.dll`, if it is not to be searched for.
 */
folder?: string, };

/**
 * What WinDbg takes after `-k`. It may hold a key, and so is shown only as far as that cannot be.
 */
export type KernelConnection = string;

export type Launch = { program: string, 
/**
 * Each reaches the program as one argument.
 */
arguments: Array<string>, 
/**
 * The folder that it starts in, if not the debugger's.
 */
folder?: string, 
/**
 * Added to the debugger's own variables. A null removes one.
 */
environment: { [key in string]: string | null }, };

/**
 * The parameters of `initialize`, the first request. Every version has `protocol`, and may ignore the rest.
 */
export type Hello = { protocol: number, 
/**
 * Whether the editor's paths may mean nothing to the sidecar, which then asks it for the workspace's files.
 */
isRemote: boolean, 
/**
 * Such as `https_proxy`. Unlike the environment's, these do not reach a launched program.
 */
proxyVariables: { [key in string]: string }, };

export type Welcome = { protocol: number, 
/**
 * The program's.
 */
version: string, };

/**
 * A row of the answer to `processes`.
 */
export type Process = { id: number, name: string, 
/**
 * Unknown for one that this user may not look at.
 */
path: string | null, };

/**
 * The editor's notifications, which are heard while the engine works.
 */
export type Aside = { "method": "cancel", "params": { id: number, } } | { "method": "shown", "params": { lines: number, } };

/**
 * The sidecar's requests.
 */
export type Question = { "method": "confirm", "params": { question: string, } } | { "method": "token", "params": { endpoint: string, } } | { "method": "listFiles", "params": Record<symbol, never> } | { "method": "readFile", "params": { path: string, } };

/**
 * The result of each question. An error's message says what the user can do.
 */
export type Answers = { confirm: boolean, token: string, listFiles: Array<string>, readFile: string, };

export type SecureConnection = { 
/**
 * The path of the operator's file.
 */
profile: string, 
/**
 * Which virtual processor, if not the first.
 */
vp?: number, 
/**
 * This and the next four change nothing. The connection is refused unless they are true.
 */
vmId?: string, controlTransport?: string, liveTransport?: string, partitionId?: number, expectedCr3?: number, 
/**
 * This and the next are only passed on to the providers.
 */
vmwpPid?: number, dispatcherVnd?: number, };

export const PROTOCOL_VERSION = 1;

export const EDITOR_PREFIX = "editor:";

export const DUMP_EXTENSIONS = ["dmp", "mdmp", "hdmp", "core", "cab", "zip"];
