/* Marks the symbols that libwidrow exports. */
#ifndef WIDROW_EXPORT_H
#define WIDROW_EXPORT_H

#ifndef _WIN32
#define WIDROW_API __attribute__((visibility("default")))
#elif defined(WIDROW_EXPORTS)
#define WIDROW_API __declspec(dllexport)
#else
#define WIDROW_API /* so one header serves the DLL and the static library */
#endif

#endif
