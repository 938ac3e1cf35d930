// The C++ side of lib.rs, which documents these functions and mirrors these types.

#include <clang/AST/Attr.h>
#include <clang/Basic/TargetInfo.h>
#include <clang/CodeGen/CodeGenAction.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/MultiplexConsumer.h>
#include <clang/Frontend/TextDiagnosticPrinter.h>
#include <clang/Lex/Preprocessor.h>
#include <clang/Sema/Sema.h>
#include <lld/Common/Driver.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/VirtualFileSystem.h>

LLD_HAS_DRIVER(elf)

using namespace llvm;

struct Bytes {
  const char *data;
  size_t size;
  Bytes(StringRef text) : data(text.data()), size(text.size()) {}
  operator StringRef() const { return {data, size}; }
};

struct File {
  Bytes name, content;
};

struct Report;
extern "C" void amdocl_report_log(Report *, Bytes text);
extern "C" void amdocl_report_look_up(Report *, Bytes path);
extern "C" void amdocl_report_content(Report *, Bytes path, Bytes content);
extern "C" void amdocl_report_clock(Report *);

namespace {

// Reports each path that a compilation looks up or reads. Devices and pipes are refused, as reading one may never end.
struct WatchedFiles : vfs::ProxyFileSystem {
  Report *report;
  uint64_t largest;

  WatchedFiles(Report *report, uint64_t largest)
      : ProxyFileSystem(vfs::getRealFileSystem()), report(report), largest(largest) {}

  ErrorOr<vfs::Status> status(const Twine &path) override {
    amdocl_report_look_up(report, StringRef(path.str()));
    return ProxyFileSystem::status(path);
  }

  bool exists(const Twine &path) override { return bool(status(path)); }

  // Hands clang the very bytes that were reported, however the file changes meanwhile.
  struct Snapshot : vfs::File {
    vfs::Status found;
    std::unique_ptr<MemoryBuffer> content;
    Snapshot(vfs::Status found, std::unique_ptr<MemoryBuffer> read)
        : found(vfs::Status::copyWithNewSize(found, read->getBufferSize())), content(std::move(read)) {}
    ErrorOr<vfs::Status> status() override { return found; }
    std::error_code close() override { return {}; }
    ErrorOr<std::unique_ptr<MemoryBuffer>> getBuffer(const Twine &name, int64_t, bool, bool) override {
      return MemoryBuffer::getMemBufferCopy(content->getBuffer(), name);
    }
  };

  ErrorOr<std::unique_ptr<vfs::File>> openFileForRead(const Twine &path) override {
    auto found = status(path);
    if (!found)
      return found.getError();
    if (!found->isRegularFile())
      return std::make_error_code(found->isDirectory() ? std::errc::is_a_directory : std::errc::not_supported);
    if (found->getSize() > largest)
      return std::make_error_code(std::errc::file_too_large);
    auto read = getUnderlyingFS().getBufferForFile(path, -1, true, /*IsVolatile=*/true);
    if (!read)
      return read.getError();
    amdocl_report_content(report, StringRef(path.str()), (*read)->getBuffer());
    return std::make_unique<Snapshot>(*found, std::move(*read));
  }
};

// The files in memory lie in the current folder, so the overlay answers for it and its parents without asking the disk.
// Yet it matters to the result whether a folder on the search path is the current one.
struct Overlay : vfs::OverlayFileSystem {
  Report *report;

  Overlay(Report *report, uint64_t largest)
      : OverlayFileSystem(makeIntrusiveRefCnt<WatchedFiles>(report, largest)), report(report) {}

  ErrorOr<vfs::Status> status(const Twine &path) override {
    auto found = OverlayFileSystem::status(path);
    if (found && found->isDirectory())
      amdocl_report_look_up(report, StringRef(path.str()));
    return found;
  }
};

// Clang rejects `event_t events[2] = {0, 0}` without a message, and then crashes on the hole that this leaves. It takes
// the zeros once they are cast, so this casts them and tries again, before the code generator sees the function.
struct EventLists : clang::ASTConsumer {
  clang::CompilerInstance &compiler;
  EventLists(clang::CompilerInstance &compiler) : compiler(compiler) {}

  clang::Expr *castZeros(clang::Expr *value) {
    clang::Sema &sema = compiler.getSema();
    if (auto *list = dyn_cast<clang::InitListExpr>(value))
      for (unsigned i = 0; i < list->getNumInits(); i++)
        list->setInit(i, castZeros(list->getInit(i)));
    else if (auto *designated = dyn_cast<clang::DesignatedInitExpr>(value))
      designated->setInit(castZeros(designated->getInit()));
    else if (value->getType()->isIntegerType())
      return sema.ImpCastExprToType(value, sema.Context.OCLEventTy, clang::CK_ZeroToOCLOpaqueType).get();
    return value;
  }

  void mend(clang::VarDecl *variable) {
    auto *hole = dyn_cast_or_null<clang::RecoveryExpr>(variable->getInit());
    if (!hole || compiler.getDiagnostics().hasErrorOccurred())
      return;
    if (!variable->getType()->getBaseElementTypeUnsafe()->isEventT())
      return;
    variable->setInit(nullptr);
    compiler.getSema().AddInitializerToDecl(variable, castZeros(hole->subExpressions()[0]), /*DirectInit=*/false);
  }

  bool HandleTopLevelDecl(clang::DeclGroupRef group) override {
    for (clang::Decl *declaration : group)
      if (auto *function = dyn_cast<clang::FunctionDecl>(declaration))
        for (clang::Decl *local : function->decls())
          if (auto *variable = dyn_cast<clang::VarDecl>(local))
            mend(variable);
    return true;
  }
};

// Clang registers the destructor of a `global` object with a null pointer in place of the object. This annotates each
// such variable, so that `program/constructors.rs` can put it back.
struct DestroyedVariables : clang::ASTConsumer {
  void annotate(clang::Decl *declaration) {
    clang::ASTContext &context = declaration->getASTContext();
    auto *variable = dyn_cast<clang::VarDecl>(declaration);
    if (!context.getLangOpts().CPlusPlus || declaration->isTemplated() || declaration->isInvalidDecl())
      return;
    if (auto *scope = dyn_cast<clang::DeclContext>(declaration))
      for (clang::Decl *inner : scope->decls())
        annotate(inner);
    if (!variable || !variable->hasGlobalStorage() || !variable->isThisDeclarationADefinition())
      return;
    if (variable->getType().getAddressSpace() != clang::LangAS::opencl_global || !variable->getType()->isRecordType())
      return;
    if (variable->needsDestruction(context) && seen.insert(variable).second)
      variable->addAttr(clang::AnnotateAttr::CreateImplicit(context, "amdocl.destroyed", nullptr, 0));
  }

  bool HandleTopLevelDecl(clang::DeclGroupRef group) override {
    for (clang::Decl *declaration : group)
      annotate(declaration);
    return true;
  }

  void HandleCXXStaticMemberVarInstantiation(clang::VarDecl *variable) override { annotate(variable); }

  // A lambda in an initial value is no top-level declaration, and its code is made last.
  void HandleTranslationUnit(clang::ASTContext &context) override { annotate(context.getTranslationUnitDecl()); }

  DenseSet<clang::VarDecl *> seen;
};

// Clang warns of `#pragma OPENCL EXTENSION` for an extension that it does not know, that needs no pragma, or that it ties
// to a later version of the language. None of that is the program's fault if the device has the extension.
struct ExtensionPragmas : clang::PPCallbacks {
  clang::CompilerInstance &compiler;
  ExtensionPragmas(clang::CompilerInstance &compiler) : compiler(compiler) {}

  void PragmaOpenCLExtension(clang::SourceLocation start, const clang::IdentifierInfo *name, clang::SourceLocation end,
                             unsigned) override {
    if (!compiler.getTarget().getSupportedOpenCLOpts().lookup(name->getName()))
      return;
    clang::DiagnosticsEngine &log = compiler.getDiagnostics();
    log.pushMappings(start);
    log.setSeverityForGroup(clang::diag::Flavor::WarningOrError, "ignored-pragmas", clang::diag::Severity::Ignored,
                            start);
    log.popMappings(end);
  }
};

// Counts the preprocessor's work, since a few lines of macros can ask for any amount of it.
struct Compilation : clang::EmitLLVMOnlyAction {
  Report *report;
  uint64_t tokensLeft;

  Compilation(LLVMContext *context, Report *report, uint64_t tokens)
      : EmitLLVMOnlyAction(context), report(report), tokensLeft(tokens) {}

  void spend(uint64_t tokens) {
    if (tokensLeft < tokens)
      report_fatal_error("the source expands to too many tokens", /*gen_crash_diag=*/false);
    tokensLeft -= tokens;
  }

  struct Macros : clang::PPCallbacks {
    Compilation &compilation;
    Macros(Compilation &compilation) : compilation(compilation) {}
    void MacroExpands(const clang::Token &token, const clang::MacroDefinition &, clang::SourceRange,
                      const clang::MacroArgs *) override {
      compilation.spend(4); // About what it costs.
      StringRef name = token.getIdentifierInfo()->getName();
      if (name == "__DATE__" || name == "__TIME__" || name == "__TIMESTAMP__")
        amdocl_report_clock(compilation.report);
    }
  };

  bool BeginSourceFileAction(clang::CompilerInstance &clang) override {
    clang::Preprocessor &preprocessor = clang.getPreprocessor();
    preprocessor.addPPCallbacks(std::make_unique<Macros>(*this));
    preprocessor.addPPCallbacks(std::make_unique<ExtensionPragmas>(clang));
    preprocessor.setPreprocessToken(true);
    preprocessor.setTokenWatcher([this](const clang::Token &) { spend(1); });
    return EmitLLVMOnlyAction::BeginSourceFileAction(clang);
  }

  std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance &clang, StringRef file) override {
    std::vector<std::unique_ptr<clang::ASTConsumer>> consumers;
    consumers.push_back(std::make_unique<EventLists>(clang));
    consumers.push_back(std::make_unique<DestroyedVariables>());
    consumers.push_back(EmitLLVMOnlyAction::CreateASTConsumer(clang, file));
    return std::make_unique<clang::MultiplexConsumer>(std::move(consumers));
  }
};

// `#pragma clang module build` would write the module to a file.
struct Compiler : clang::CompilerInstance {
  void createModuleFromSource(clang::SourceLocation place, StringRef, StringRef) override {
    clang::DiagnosticsEngine &log = getDiagnostics();
    log.Report(place, log.getCustomDiagID(clang::DiagnosticsEngine::Error, "OpenCL has no modules"));
  }
};

} // namespace

extern "C" Module *amdocl_clang(LLVMContext *context, const char *const *arguments, size_t argumentCount,
                                const File *files, size_t fileCount, uint64_t largestFile, uint64_t mostTokens,
                                Report *report) {
  auto system = makeIntrusiveRefCnt<Overlay>(report, largestFile);
  auto memory = makeIntrusiveRefCnt<vfs::InMemoryFileSystem>();
  system->pushOverlay(memory);
  for (const File &file : ArrayRef(files, fileCount))
    memory->addFile(StringRef(file.name), 0, MemoryBuffer::getMemBufferCopy(file.content, StringRef(file.name)));

  std::string log;
  raw_string_ostream stream(log);
  Compiler clang;
  clang.setVirtualFileSystem(system);
  clang.setVerboseOutputStream(nulls());
  clang.createDiagnostics(new clang::TextDiagnosticPrinter(stream, clang.getDiagnosticOpts()));
  std::unique_ptr<Module> module;
  if (clang::CompilerInvocation::CreateFromArgs(clang.getInvocation(), {arguments, argumentCount},
                                                clang.getDiagnostics())) {
    // Made anew, so that the options about warnings take effect.
    clang.createDiagnostics(new clang::TextDiagnosticPrinter(stream, clang.getDiagnosticOpts()));
    Compilation compilation(context, report, mostTokens);
    if (clang.ExecuteAction(compilation))
      module = compilation.takeModule();
  }
  amdocl_report_log(report, StringRef(log));
  return module.release();
}

extern "C" bool amdocl_lld(const char *const *arguments, size_t argumentCount, Report *report) {
  std::string log;
  raw_string_ostream stream(log);
  lld::Result result = lld::lldMain({arguments, argumentCount}, stream, stream, {{lld::Gnu, &lld::elf::link}});
  if (!result.canRunAgain)
    report_fatal_error(Twine(log), /*gen_crash_diag=*/false);
  amdocl_report_log(report, StringRef(log));
  return result.retCode == 0;
}
