//! `wdbg lsp`: a language server for script files, on standard input and output.

mod document;

use std::collections::HashMap;

use document::Document;
use tokio::sync::Mutex;
use tower_lsp_server::{Client, LanguageServer, LspService, Server, jsonrpc::Result, ls_types::*};
use wdbg_debugger::language::{self, CompletionKind};

struct Scripts {
    client: Client,
    open: Mutex<HashMap<Uri, Document>>,
}

pub fn run() -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    let (service, socket) = LspService::new(|client| Scripts { client, open: Mutex::default() });
    // One message at a time, so that no answer is about an earlier text.
    let server = Server::new(tokio::io::stdin(), tokio::io::stdout(), socket).concurrency_level(1);
    runtime.block_on(server.serve(service));
    // Otherwise it would wait for a read of the input, which a client need not close.
    runtime.shutdown_background();
    Ok(())
}

impl Scripts {
    async fn update(&self, uri: Uri, text: String, version: i32) {
        let document = Document::new(text);
        let convert = |found: language::Diagnostic| Diagnostic {
            severity: Some(DiagnosticSeverity::ERROR),
            source: Some("wdbg".into()),
            ..Diagnostic::new_simple(document.range(found.range), found.message)
        };
        let diagnostics = language::diagnose(&document.text).into_iter().map(convert).collect();
        self.open.lock().await.insert(uri.clone(), document);
        self.client.publish_diagnostics(uri, diagnostics, Some(version)).await;
    }

    async fn at<T>(
        &self,
        place: TextDocumentPositionParams,
        answer: impl FnOnce(&Document, usize) -> Option<T>,
    ) -> Result<Option<T>> {
        let open = self.open.lock().await;
        Ok(open.get(&place.text_document.uri).and_then(|it| answer(it, it.offset(place.position))))
    }
}

impl LanguageServer for Scripts {
    async fn initialize(&self, _: InitializeParams) -> Result<InitializeResult> {
        let trigger_characters = Some(".!@$/-".chars().map(String::from).collect());
        Ok(InitializeResult {
            capabilities: ServerCapabilities {
                text_document_sync: Some(TextDocumentSyncKind::FULL.into()),
                hover_provider: Some(true.into()),
                completion_provider: Some(CompletionOptions { trigger_characters, ..Default::default() }),
                ..Default::default()
            },
            server_info: Some(ServerInfo {
                name: "wdbg".into(),
                version: Some(env!("CARGO_PKG_VERSION").into()),
            }),
            ..Default::default()
        })
    }

    async fn shutdown(&self) -> Result<()> {
        Ok(())
    }

    async fn did_open(&self, DidOpenTextDocumentParams { text_document }: DidOpenTextDocumentParams) {
        self.update(text_document.uri, text_document.text, text_document.version).await;
    }

    async fn did_change(&self, mut params: DidChangeTextDocumentParams) {
        if let Some(change) = params.content_changes.pop() {
            self.update(params.text_document.uri, change.text, params.text_document.version).await;
        }
    }

    async fn did_close(&self, DidCloseTextDocumentParams { text_document }: DidCloseTextDocumentParams) {
        self.open.lock().await.remove(&text_document.uri);
        self.client.publish_diagnostics(text_document.uri, Vec::new(), None).await;
    }

    async fn hover(&self, params: HoverParams) -> Result<Option<Hover>> {
        self.at(params.text_document_position_params, |document, cursor| {
            let found = language::hover(&document.text, cursor)?;
            let contents =
                HoverContents::Markup(MarkupContent { kind: MarkupKind::Markdown, value: found.markdown });
            Some(Hover { contents, range: Some(document.range(found.range)) })
        })
        .await
    }

    async fn completion(&self, params: CompletionParams) -> Result<Option<CompletionResponse>> {
        self.at(params.text_document_position, |document, cursor| {
            let found = language::complete(&document.text, cursor);
            let range = document.range(found.range);
            let convert = |item: language::Completion| CompletionItem {
                kind: Some(kind_of(item.kind)),
                text_edit: Some(TextEdit::new(range, item.text.clone()).into()),
                ..CompletionItem::new_simple(item.text, item.detail)
            };
            // What is offered depends on how the word begins, so the client must ask at each key.
            Some(
                CompletionList { is_incomplete: true, items: found.items.into_iter().map(convert).collect() }
                    .into(),
            )
        })
        .await
    }
}

fn kind_of(kind: CompletionKind) -> CompletionItemKind {
    match kind {
        CompletionKind::Command => CompletionItemKind::FUNCTION,
        CompletionKind::Switch => CompletionItemKind::PROPERTY,
        CompletionKind::Module => CompletionItemKind::MODULE,
        CompletionKind::Symbol => CompletionItemKind::FIELD,
        CompletionKind::Register => CompletionItemKind::VARIABLE,
        CompletionKind::Alias => CompletionItemKind::CONSTANT,
    }
}
