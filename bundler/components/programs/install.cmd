@echo off
rem Installs this bundle on a machine that has no Python:    install.cmd --venv C:\torch-env
rem It takes the other commands too, such as verify and status:    install.cmd --help
rem
rem It copies micromamba, Python's packages and install.pyz to a temporary folder, and checks each copy against the hash
rem that is written below. Then it links Python there, runs install.pyz on it, and removes the folder.
setlocal EnableExtensions DisableDelayedExpansion
set "_script=%~f0"
set "_here=%~dp0."
set "_status=1"
set "_work=%TEMP%\bundle-%RANDOM%%RANDOM%"
if defined BUNDLE_TMPDIR set "_work=%BUNDLE_TMPDIR%\bundle-%RANDOM%%RANDOM%"
if exist "%_work%" goto no_folder
mkdir "%_work%\pkgs" 2>nul
if not exist "%_work%\pkgs" goto no_folder

call :choose_hasher
if errorlevel 1 goto end

set "_status=5"
>"%_work%\packages.txt" echo @EXPLICIT
rem @FILES@
call :take_installer @INSTALLER_SHA256@
if errorlevel 1 goto end

set "_status=6"
call :link_python
if errorlevel 1 goto end

"%_work%\python\python.exe" -I -B -X "bundle_launcher=%_script%" "%_work%\install.pyz" %*
set "_status=%ERRORLEVEL%"

:end
rmdir /s /q "%_work%" 2>nul
exit /b %_status%

:no_folder
>&2 echo error: there is no folder to start Python in
>&2 echo   tried: "%_work%"
>&2 echo hint: set BUNDLE_TMPDIR to a folder of yours that has 300 MB free and allows programs to run
exit /b 1

rem Some sites block certutil, and some block PowerShell. The one to use is the first that hashes a known line rightly.
:choose_hasher
set "_copy=%_work%\trial"
>"%_copy%" echo abc
set "_wanted=552bab6864c7a7b69a502ed1854b9245c0e1a30f008aaa0b281da62585fdb025"
set "_hasher=certutil"
call :is_sound
if not errorlevel 1 exit /b 0
set "_hasher=powershell"
call :is_sound
if not errorlevel 1 exit /b 0
>&2 echo error: the files cannot be checked, so they are not run
>&2 echo   neither certutil nor PowerShell gives a SHA-256 here
>&2 echo hint: ask for one of them to be allowed
exit /b 1

rem By their full paths, because cmd looks in the current folder first, and that may be the stick.
:is_sound
set "_system=%SystemRoot%\System32"
if "%_hasher%"=="certutil" "%_system%\certutil.exe" -hashfile "%_copy%" SHA256 >"%_work%\hash" 2>nul
if "%_hasher%"=="powershell" "%_system%\WindowsPowerShell\v1.0\powershell.exe" -NoProfile -NonInteractive -Command "(Get-FileHash -LiteralPath $env:_copy).Hash" >"%_work%\hash" 2>nul <nul
set "_sound="
for /f "usebackq" %%h in ("%_work%\hash") do if /i "%%h"=="%_wanted%" set "_sound=yes"
if defined _sound exit /b 0
exit /b 1

rem Arguments: a hash, a path in the bundle, and then the user's own.
:take_tool
set "_copy=%_work%\%~nx2"
goto take

rem micromamba finds each package in its cache by name and hash, and never looks at the address.
:take_package
set "_copy=%_work%\pkgs\%~nx2"
>>"%_work%\packages.txt" echo file:///C:/bundle/noarch/%~nx2#%1
goto take

rem An update leaves Python to its base. So any argument may be the base, the destination, or files that were sent again.
:take
set "_wanted=%1"
set "_file=%2"
set "_name=%~nx2"
set "_taken="
set "_unsound="
call :look_in "%_here%"
:next_argument
if defined _taken exit /b 0
if "%~3"=="" goto last_places
call :look_in "%~f3"
call :look_in "%~dp3."
shift
goto next_argument
:last_places
if defined VIRTUAL_ENV call :look_in "%VIRTUAL_ENV%"
call :look_in "bundle-env"
call :look_in "libtorch"
for /d %%d in ("%_here%\..\*") do call :look_in "%%~d"
if defined _taken exit /b 0
goto refuse_file

:look_in
call :copy_if_sound "%~1\%_file%"
for /d %%s in ("%~1\*.starter") do call :copy_if_sound "%%~s\%_file%"
call :copy_if_sound "%~1\programs\conda\.archives\%_name%"
call :copy_if_sound "%~1\%_name%"
exit /b 0

:copy_if_sound
if defined _taken exit /b 0
if not exist "%~1" exit /b 0
if exist "%_copy%" del /f /q "%_copy%"
copy /b /y "%~1" "%_copy%" >nul
call :is_sound
if errorlevel 1 set "_unsound=%~1"
if defined _sound set "_taken=yes"
exit /b 0

:take_installer
set "_wanted=%1"
set "_file=install.pyz"
set "_copy=%_work%\install.pyz"
set "_taken="
set "_unsound="
call :copy_if_sound "%_script:~0,-4%.pyz"
call :copy_if_sound "%_here%\install.pyz"
for %%p in ("%_here%\*install.pyz") do call :copy_if_sound "%%~p"
if defined _taken exit /b 0

:refuse_file
if not defined _unsound goto missing_file
>&2 echo error: %_file% is altered, so it is not run
>&2 echo   "%_unsound%" does not have the hash that install.cmd names
>&2 echo hint: copy it again from where the bundle was fetched
exit /b 1
:missing_file
>&2 echo error: %_file% is missing
>&2 echo   it is needed to start Python
>&2 echo hint: copy it again from where the bundle was fetched; or, for an update, add --base with the path of its base
exit /b 1

rem With these settings micromamba reads none of the user's own, and writes only in the folder.
:link_python
setlocal
set "USERPROFILE=%_work%"
set "APPDATA=%_work%"
set "LOCALAPPDATA=%_work%"
"%_work%\micromamba.exe" create --yes --quiet --offline --no-rc --no-env --no-pyc --no-shortcuts --root-prefix "%_work%" --prefix "%_work%\python" --file "%_work%\packages.txt" >"%_work%\log" 2>&1 <nul
endlocal & set "_linked=%ERRORLEVEL%"
if "%_linked%"=="0" exit /b 0
>&2 echo error: the bundle's Python does not start on this machine
>&2 type "%_work%\log"
>&2 echo hint: it needs 64-bit Windows 10 or later; if programs may not run from TEMP, set BUNDLE_TMPDIR to a folder where they may
exit /b 1
